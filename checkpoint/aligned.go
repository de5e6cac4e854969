package checkpoint

// Aligned says which DDLs have run for all of a topic's partitions together, as far as one
// partition has come. The highest Count among them tells a restart what not to run again.
type Aligned struct {
	// Count is how many have run, and DDLs are the last few, in the order in which they did.
	Count uint64 `json:"count,omitempty"`
	DDLs  []DDL  `json:"ddls,omitempty"`
	// Watermark is the partition's own, and Newest the highest timestamp of a row that it has delivered.
	Watermark uint64 `json:"watermark,omitempty"`
	Newest    uint64 `json:"newest,omitempty"`
}

// DDL identifies a schema change, whichever partition shows it and however often.
type DDL struct {
	Sequence uint64 `json:"at"`  // the producer's timestamp
	Sum      uint32 `json:"sum"` // CRC-32 of its table and statement
	// Tables holds the CRC-32 of each name that it changes, or of the first few.
	Tables []uint32 `json:"tables,omitempty"`
	// Partitions is how many the topic had when it ran. Crossed reports that
	// one of them was then waiting at another DDL, and may show this one later.
	Partitions int32 `json:"partitions,omitempty"`
	Crossed    bool  `json:"crossed,omitempty"`
}

// Is reports whether d and o are the same schema change.
func (d DDL) Is(o DDL) bool { return d.Sequence == o.Sequence && d.Sum == o.Sum }
