package consumer

import (
	"testing"

	"github.com/milepost-cdc/milepost/consumer/internal/monitor"
)

// The public constants are spelt out for the documentation's sake, and converted from the monitor's.
func TestPublicConstantsAreTheMonitors(t *testing.T) {
	for public, internal := range map[Cause]monitor.Cause{
		BrokerUnreachable: monitor.BrokerUnreachable,
		NoLeader:          monitor.NoLeader,
		Throttled:         monitor.Throttled,
		BrokerSlow:        monitor.BrokerSlow,
		OpenTransaction:   monitor.OpenTransaction,
		NotInGroup:        monitor.NotInGroup,
		CommitsFailing:    monitor.CommitsFailing,
		ProducerStalled:   monitor.ProducerStalled,
		SourceFrozen:      monitor.SourceFrozen,
		NoCheckpoints:     monitor.NoCheckpoints,
		Unfinished:        monitor.Unfinished,
		DecoderBlocked:    monitor.DecoderBlocked,
		AwaitingDDL:       monitor.AwaitingDDL,
		SinkBlocked:       monitor.SinkBlocked,
		SinkFailing:       monitor.SinkFailing,
		SourceDropped:     monitor.SourceDropped,
		SinkSlow:          monitor.SinkSlow,
	} {
		if public != Cause(internal) {
			t.Errorf("%s is %s in the monitor", public, internal)
		}
	}
	for public, internal := range map[Risk]monitor.Risk{
		RiskUnknown:  monitor.RiskUnknown,
		RiskNone:     monitor.RiskNone,
		RiskWarning:  monitor.RiskWarning,
		RiskCritical: monitor.RiskCritical,
		RiskLost:     monitor.RiskLost,
	} {
		if public != Risk(internal) {
			t.Errorf("%s is %d in the monitor", public, internal)
		}
	}
}
