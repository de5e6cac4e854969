package mongodb

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/milepost-cdc/milepost/consumer/source"
)

// refuseLossyIDs takes ids that no document has. It fails if a document has an id that a producer
// may have turned into one of them. It looks for those very ids, and not at which types the
// collection has, so a collection may mix types freely.
func (r *collectionRead) refuseLossyIDs(ctx context.Context, missed []bson.RawValue) error {
	var suspects []bson.RawValue
	for _, id := range missed {
		originals, ok := originalIDs(id)
		if !ok {
			return fmt.Errorf("%w: no document has a key's _id, and it has too many strings that may stand for other types to rule them out", source.ErrKeyMismatch)
		}
		if suspects = append(suspects, originals...); len(suspects) >= maxQueryIDs {
			if err := r.refuseExisting(ctx, suspects); err != nil {
				return err
			}
			suspects = nil
		}
		if err := r.refuseBrokenText(ctx, id); err != nil {
			return err
		}
	}
	return r.refuseExisting(ctx, suspects)
}

// refuseExisting fails if a document has one of these ids, with the same types.
func (r *collectionRead) refuseExisting(ctx context.Context, suspects []bson.RawValue) error {
	for len(suspects) > 0 {
		batch := r.idsForOneQuery(suspects)
		suspects = suspects[len(batch):]
		// The server also finds the integer 5 for the decimal 5, but only a decimal is sent as "5".
		typed := make(map[string]bool, len(batch))
		for _, id := range batch {
			typed[string(appendTyped(nil, id))] = true
		}
		for document, err := range r.find(ctx, idFilter(batch), options.Find().SetProjection(idAscending), 0) {
			if err != nil {
				return err
			}
			if id := document.Lookup("_id"); typed[string(appendTyped(nil, id))] {
				return fmt.Errorf("%w: no document has a key's _id, but one has an _id (%s) that looks the same once its types are lost; "+
					"have the producer send Extended JSON, as MongoDB's connector does with the formatter ExtendedJson", source.ErrKeyMismatch, id.Type)
			}
		}
	}
	return nil
}

// refuseBrokenText fails if id is what JSON makes of a stored string that is not UTF-8.
func (r *collectionRead) refuseBrokenText(ctx context.Context, id bson.RawValue) error {
	text, _ := id.StringValueOK()
	prefix, _, replaced := strings.Cut(text, string(utf8.RuneError))
	if !replaced {
		return nil
	}
	// Producers differ in how many replacement characters they write for a run of bad bytes.
	intact := func(s string) string {
		return strings.ReplaceAll(strings.ToValidUTF8(s, ""), string(utf8.RuneError), "")
	}
	between := bson.D{{Key: "$gte", Value: prefix + "\x80"}, {Key: "$lte", Value: prefix + strings.Repeat("\xff", len(text)+1)}}
	bytewise := options.Find().SetProjection(idAscending).SetCollation(&options.Collation{Locale: "simple"})
	for document, err := range r.find(ctx, bson.D{{Key: "_id", Value: between}}, bytewise, 0) {
		if err != nil {
			return err
		}
		if stored, _ := document.Lookup("_id").StringValueOK(); !utf8.ValidString(stored) && intact(stored) == intact(text) {
			return fmt.Errorf("%w: a document's _id is a string that is not UTF-8, which the stream cannot spell; give it another", source.ErrKeyMismatch)
		}
	}
	return nil
}

// appendTyped appends bytes that are the same only for values of the same types, except
// that integers have no width: the formats that lose other types lose that too.
func appendTyped(dst []byte, v bson.RawValue) []byte {
	switch v.Type {
	case bson.TypeInt32, bson.TypeInt64:
		return fmt.Appendf(dst, "i%d;", v.AsInt64())
	case bson.TypeEmbeddedDocument, bson.TypeArray:
		dst = append(dst, byte(v.Type))
		members, _ := bson.Raw(v.Value).Elements() // it is from the server or the driver
		for _, member := range members {
			dst = appendTyped(append(append(dst, member.Key()...), 0), member.Value())
		}
		return append(dst, 0)
	}
	return append(append(dst, byte(v.Type)), v.Value...)
}
