package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/milepost-cdc/milepost/codec"
)

// recordCost is about what a record takes in memory apart from its bytes.
const recordCost = 200

var (
	// errAllowanceSpent declines a batch for now. franz-go keeps those before it, and fetches it again.
	errAllowanceSpent = errors.New("enough has been decompressed for now")
	// errTooLarge stands for [kgo.ErrMaxDecompress]. On that, franz-go stops the partition
	// for good, and drops the error if the partition is paused.
	errTooLarge = errors.New("the batch is too large")
)

// BatchError reports a batch that cannot be opened.
type BatchError struct {
	Offset int64
	Err    error
}

func (e *BatchError) Error() string { return fmt.Sprintf("batch at offset %d: %v", e.Offset, e.Err) }
func (e *BatchError) Unwrap() error { return e.Err }

// unpacker decompresses batches of up to maxBatch bytes.
type unpacker struct {
	inner    kgo.Decompressor
	maxBatch int
}

func newUnpacker(maxBatch int) (unpacker, error) {
	// franz-go builds a decompressor with a limit only for a client. This one never connects.
	client, err := kgo.NewClient(kgo.MaxDecompressBatchBytes(maxBatch), kgo.DisableClientMetrics())
	if err != nil {
		return unpacker{}, err
	}
	defer client.Close()
	return unpacker{optValue[kgo.Decompressor](client, "WithDecompressor", 0), maxBatch}, nil
}

// explain turns franz-go's failure to open the batch at offset into ours.
func (u unpacker) explain(offset int64, err error) *BatchError {
	if errors.Is(err, errTooLarge) {
		err = &codec.LimitError{What: "a batch's size in bytes", Setting: "Limits.MessageBytes", Limit: u.maxBatch}
	}
	return &BatchError{offset, err}
}

// boundedDecompressor stops once it has spent its allowance of memory.
// Fetch sizes count compressed bytes, and 89 KB of zstd can become 640 MB.
type boundedDecompressor struct {
	unpacker
	allowance, spent atomic.Int64
}

// Decompress always admits the first batch, so that there is progress.
func (r *boundedDecompressor) Decompress(src []byte, compression kgo.CompressionCodecType) ([]byte, error) {
	if r.spent.Load() > r.allowance.Load() {
		return nil, errAllowanceSpent
	}
	plain, err := r.inner.Decompress(src, compression)
	overhead := countRecords(plain) * recordCost
	switch {
	case errors.Is(err, kgo.ErrMaxDecompress), overhead > max(4*int64(r.maxBatch), 64<<20):
		return nil, errTooLarge
	case err != nil:
		return nil, err
	}
	r.spent.Add(int64(len(plain)) + overhead)
	return plain, nil
}

// countRecords follows the lengths that precede a batch's records.
func countRecords(batch []byte) (count int64) {
	for {
		length, n := binary.Varint(batch)
		if n <= 0 || length <= 0 || length > int64(len(batch)-n) {
			return count
		}
		batch, count = batch[n+int(length):], count+1
	}
}
