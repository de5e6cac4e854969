package consumer

import (
	"cmp"
	"context"
	"slices"

	"github.com/milepost-cdc/milepost/internal/kafka"
)

// Group is a consumer group, as its broker sees it.
type Group struct {
	// Topics are those that it has commits in or a member reads, in order.
	Topics  []string
	Members []Member
}

// Member is a live member of a group.
type Member struct {
	ID         string
	InstanceID string // empty unless it is a static member
	Host       string
	// Partitions is empty for a member that stands by, and during a rebalance.
	Partitions []Partition
}

// DescribeGroup returns the topics and members of cfg.Group, without joining it. It needs neither
// cfg.Topics nor cfg.Format. It fails with [ErrUnknownGroup] if the group has no commit and no member.
func DescribeGroup(ctx context.Context, cfg Config) (Group, error) {
	cfg.Topics, cfg.TopicPattern = nil, ""
	c, err := cfg.prepare(asDescriber)
	if err != nil {
		return Group{}, err
	}
	client, _, err := c.connect(ctx)
	if err != nil {
		return Group{}, err
	}
	defer client.Close()

	var live kafka.Group
	var commits map[kafka.Partition]kafka.Commit
	if err := c.retryForAWhile(ctx, func(ctx context.Context) (err error) {
		if live, err = client.Group(ctx, c.Group); err == nil {
			commits, err = client.AllCommits(ctx, c.Group)
		}
		return err
	}); err != nil {
		return Group{}, err
	}

	var group Group
	for p := range marksOf(commits) {
		group.Topics = append(group.Topics, p.Topic)
	}
	for _, m := range live.Members {
		member := Member{ID: m.ID, InstanceID: m.InstanceID, Host: m.Host}
		for _, p := range m.Partitions {
			member.Partitions = append(member.Partitions, Partition(p))
		}
		slices.SortFunc(member.Partitions, Partition.compare)
		group.Topics, group.Members = append(group.Topics, m.Topics...), append(group.Members, member)
	}
	if len(group.Topics)+len(group.Members) == 0 {
		return group, errorOfKind(ErrUnknownGroup, "group %q has no commits and no members; check its name. Brokers forget a group that has been empty for some days", c.Group)
	}
	slices.Sort(group.Topics)
	group.Topics = slices.Compact(group.Topics)
	slices.SortFunc(group.Members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	return group, nil
}
