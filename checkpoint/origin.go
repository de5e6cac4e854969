package checkpoint

// Origin describes a group's first start. Commits carry it for the sake of the partitions
// that have none yet: one that was there then keeps that start, and any other is read whole.
// By the zero Origin, none was there.
type Origin struct {
	Start Start  `json:"start,omitempty"`
	Began Millis `json:"began"`
	At    Millis `json:"at,omitempty"` // of StartAt
	// Purged reports that some log had already lost its beginning.
	Purged bool `json:"purged,omitempty"`
	// Partitions is how many the commit's own topic had. Layout is a checksum of
	// the names and sizes of all the topics, which speaks for one that has no commit.
	Partitions int32  `json:"partitions"`
	Layout     uint32 `json:"layout"`
}

// Start is where a group began.
type Start string

// The places.
const (
	StartWhole    Start = ""         // offset 0
	StartEarliest Start = "earliest" // whatever the log still held
	StartLatest   Start = "latest"
	StartAt       Start = "at"
)
