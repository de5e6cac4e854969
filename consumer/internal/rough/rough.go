// Package rough gives up precision on purpose: in a message, so that it reads well, and
// in a list, so that its memory is bounded.
package rough

import (
	"fmt"
	"time"
)

// Duration spells a duration in one unit.
func Duration(d time.Duration) string {
	switch {
	case d >= 48*time.Hour:
		return fmt.Sprintf("%.0f days", d.Hours()/24)
	case d >= 100*time.Minute:
		return fmt.Sprintf("%.0f hours", d.Hours())
	case d >= 2*time.Minute:
		return fmt.Sprintf("%.0f minutes", d.Minutes())
	case d >= 2*time.Second:
		return fmt.Sprintf("%.0f seconds", d.Seconds())
	}
	return fmt.Sprintf("%d ms", d.Milliseconds())
}

// EveryOther halves a list in place, and keeps its first entry.
func EveryOther[T any](list []T) []T {
	for i := range len(list) / 2 {
		list[i] = list[2*i]
	}
	return list[:len(list)/2]
}
