package monitor

import "time"

// Settings is the part of a consumer's configuration that the monitor goes by.
type Settings struct {
	Group string
	// StallAfter is how long progress may stop before that is a stall.
	StallAfter time.Duration
	// CheckpointEvery is the interval of timed checkpoints, or 0.
	CheckpointEvery time.Duration
	// Checkpoints reports that the format has checkpoint messages.
	Checkpoints    bool
	AcceptDataLoss bool

	// CheckpointAdvice says what to do when no checkpoint is recognised.
	CheckpointAdvice string
	// NoBrokerText says that no broker is reachable, and at which addresses.
	NoBrokerText string
}

// outageAfter is how long a plain failure may last before it is a stall. It need not
// wait for all of StallAfter, since it cannot be mistaken for slowness.
func (s Settings) outageAfter() time.Duration { return min(s.StallAfter, 5*time.Second) }
