package sim

import "slices"

// Shrink returns a history that still fails, and from which no one step or option can be taken.
func Shrink(h History) History {
	try := func(smaller History) {
		if smaller.Setup.check() != nil {
			return
		}
		if _, err := Run(smaller); err != nil {
			h = smaller
		}
	}
	for before := ""; before != h.String(); {
		before = h.String()
		for size := max(len(h.Steps)/2, 1); size > 0; size /= 2 {
			for at := len(h.Steps) - size; at >= 0; at -= size {
				try(History{h.Setup, slices.Concat(h.Steps[:at], h.Steps[at+size:])})
			}
		}
		for i := len(h.Setup.Options) - 1; i >= 0; i-- {
			s := h.Setup
			s.Options = slices.Concat(s.Options[:i], s.Options[i+1:])
			try(History{s, h.Steps})
		}
		for _, simplify := range []func(*Setup){
			func(s *Setup) { s.Partitions-- },
			func(s *Setup) { s.Variant = 0 },
			func(s *Setup) { s.Batch = 1000 },
			func(s *Setup) { s.Handler = handlers[0].name },
		} {
			s := h.Setup
			simplify(&s)
			try(History{s, h.Steps})
		}
		for i := range h.Steps {
			for j := range h.Steps[i].Args {
				for lower := 0; lower < h.Steps[i].Args[j]; lower++ {
					steps := slices.Clone(h.Steps)
					steps[i].Args = slices.Clone(steps[i].Args)
					steps[i].Args[j] = lower
					try(History{h.Setup, steps})
				}
			}
		}
	}
	return h
}
