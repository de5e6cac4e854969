package changestream

import (
	"bytes"
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/internal/extjson"
	"github.com/milepost-cdc/milepost/internal/jsonscan"
)

// sourceReader fills in codec.Source. A member of an unexpected type leaves its
// field zero: the change itself is still whole.
type sourceReader struct {
	tokens strings.Builder // many tokens share one allocation

	lsid, txnNumber []byte // of the last transaction, whose events come in a run
	txn             string
}

const tokenSlab = 4 << 10

// token returns the text of the resume token, or "".
func (s *sourceReader) token(id []byte) string {
	data, ok := bytes.CutPrefix(id, []byte(`{"_data":"`))
	if end := bytes.IndexByte(data, '"'); ok && bytes.IndexByte(data[:end], '\\') < 0 {
		data = data[:end]
	} else if raw := jsonscan.Member(id, "_data"); raw != nil {
		data = identifier(raw)
	} else {
		return ""
	}
	if len(data) > s.tokens.Cap()-s.tokens.Len() {
		s.tokens.Reset()
		s.tokens.Grow(max(len(data), tokenSlab))
	}
	start := s.tokens.Len()
	s.tokens.Write(data)
	return s.tokens.String()[start:]
}

// identifier spells a string as it is and binary data in hex, whatever the dialect.
func identifier(raw []byte) []byte {
	switch t := extjson.Parse(raw); t.Type {
	case bson.TypeString:
		return t.Text
	case bson.TypeBinary:
		return hex.AppendEncode(nil, t.AppendBinary(nil))
	case bson.TypeInt32, bson.TypeInt64:
		return strconv.AppendInt(nil, t.Int, 10)
	}
	return extjson.AppendJSON(nil, raw)
}

func (s *sourceReader) read(m *Message, src *codec.Source) {
	src.Time, src.Sequence = m.Clock()
	if m.lsid == nil || m.txnNumber == nil {
		return
	}
	if !bytes.Equal(m.lsid, s.lsid) || !bytes.Equal(m.txnNumber, s.txnNumber) {
		s.lsid, s.txnNumber = append(s.lsid[:0], m.lsid...), append(s.txnNumber[:0], m.txnNumber...)
		s.txn = transaction(m.lsid, m.txnNumber)
	}
	src.Txn = s.txn
}

// transaction joins the session's id and the transaction's number. The internal
// sessions of one client share its id, and differ in a txnUUID.
func transaction(lsid, number []byte) string {
	id := jsonscan.Member(lsid, "id")
	if id == nil {
		id = lsid
	}
	internal := ""
	if uuid := jsonscan.Member(lsid, "txnUUID"); uuid != nil {
		internal = "/" + string(identifier(uuid))
	}
	return string(identifier(id)) + internal + ":" + string(identifier(number))
}

// Clock returns the source's time, and clusterTime with its seconds in the high half.
func (m *Message) Clock() (at time.Time, sequence uint64) {
	if m.clusterTime != nil {
		if t := extjson.Parse(m.clusterTime); t.Type == bson.TypeTimestamp {
			sequence = uint64(t.Int)
			at = time.Unix(int64(sequence>>32), 0).UTC()
		}
	}
	if m.wallTime != nil {
		if t := extjson.Parse(m.wallTime); t.Type == bson.TypeDateTime || t.Type == bson.TypeInt64 {
			at = time.UnixMilli(t.Int).UTC()
		}
	}
	return at, sequence
}
