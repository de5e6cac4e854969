package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/milepost-cdc/milepost/consumer"
)

// memberTable lists a group's members, and how many partitions each has.
func memberTable(s stream, members []consumer.Member) string {
	if len(members) == 0 {
		return "\nThe group has no members: nothing is consuming.\n"
	}
	text := "\n" + s.paint(bold, "members") + "\n"
	for _, m := range members {
		var owns []string
		for i, p := range m.Partitions {
			if i > 0 && m.Partitions[i-1].Topic == p.Topic {
				owns = append(owns, fmt.Sprint(p.ID))
			} else {
				owns = append(owns, p.String())
			}
		}
		line := fmt.Sprintf("%s on %s: %s", cmp.Or(m.InstanceID, m.ID), m.Host, cmp.Or(strings.Join(owns, ", "), "no partitions"))
		text += wrap(printable(line), s.width(), "  ") + "\n"
	}
	return text
}

// owners returns the member of each partition that has one.
func owners(members []consumer.Member) map[consumer.Partition]consumer.Member {
	all := map[consumer.Partition]consumer.Member{}
	for _, m := range members {
		for _, p := range m.Partitions {
			all[p] = m
		}
	}
	return all
}
