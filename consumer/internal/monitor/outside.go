package monitor

// Check is the result of looking at a partition without consuming it.
type Check struct {
	Outlook Outlook
	// Err is why the log's bounds, or its first needed record, could not be had.
	Err error
	// NoLeader and TimedOut say what kind of failure Err is.
	NoLeader, TimedOut bool
	Throttled          bool
}

// DiagnoseFromOutside names what a check shows to be wrong. It cannot see a sink or a producer.
func DiagnoseFromOutside(settings Settings, c Check) Stall {
	o := &c.Outlook
	switch {
	case c.NoLeader:
		return Stall{NoLeader, "it has no leader"}
	case o.AgeEstimated && c.Throttled:
		return stallf(Throttled, "a quota keeps the broker from returning offset %d, so its age is not known", o.From)
	case o.AgeEstimated && c.TimedOut:
		return stallf(BrokerSlow, "the broker has not returned offset %d, so its age is not known; check the link, and any tiered storage", o.From)
	case c.Err != nil:
		return stallf(BrokerUnreachable, "it cannot be checked: %v", c.Err)
	case o.LimitsPending && o.Lag > 0:
		return Stall{BrokerSlow, "the brokers have not answered the request for its retention"}
	case o.TransactionSince.IsZero():
		return Stall{}
	case o.From >= o.Log.End && o.LagTime > settings.StallAfter, o.At.Sub(o.TransactionSince) > settings.StallAfter:
		return openTransactionStall(o.Log)
	}
	return Stall{}
}
