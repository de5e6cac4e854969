package monitor

import (
	"time"

	"github.com/milepost-cdc/milepost/consumer/internal/rough"
)

// Membership is a consumer's standing in its group, at one moment.
type Membership struct {
	At     time.Time
	Member bool      // the group has given an assignment, and not taken it away
	Since  time.Time // when that last changed
	// GroupErr is why joining last failed, and BrokerErr why the brokers do not answer now.
	GroupErr, BrokerErr error
	// NoTopics is set while a pattern matches none, and says so.
	NoTopics string
}

// DiagnoseMember names what keeps a consumer out of its group, once that has lasted.
func DiagnoseMember(settings Settings, m Membership) Stall {
	out := m.At.Sub(m.Since)
	switch {
	case m.NoTopics != "" && m.BrokerErr == nil:
		return Stall{NoTopics, m.NoTopics}
	case m.Member:
		return Stall{}
	case m.BrokerErr != nil && out > settings.outageAfter():
		return stallf(BrokerUnreachable, "%s: %v; still trying", settings.NoBrokerText, m.BrokerErr)
	case out <= settings.StallAfter:
		return Stall{}
	case m.GroupErr != nil:
		return stallf(NotInGroup, "unable to join group %q for %s: %v", settings.Group, rough.Duration(out), m.GroupErr)
	}
	return stallf(NotInGroup, "group %q has been rebalancing for %s; another member is slow to give up its partitions, or has died", settings.Group, rough.Duration(out))
}
