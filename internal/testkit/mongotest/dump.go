package mongotest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

// Dump describes a database as sorted lines of canonical Extended JSON: one for each
// collection's options, each index and each document. Equal databases give equal lines.
// It leaves out the options of collections and indexes that are named in without.
func Dump(tb testing.TB, db *mongo.Database, without ...string) (lines []string) {
	tb.Helper()
	ctx := tb.Context()
	add := func(collection, what string, doc bson.Raw) {
		text, err := bson.MarshalExtJSON(doc, true, false)
		check(tb, err)
		lines = append(lines, fmt.Sprintf("%s %s %s", collection, what, text))
	}
	all := func(cursor *mongo.Cursor, err error) (docs []bson.Raw) {
		check(tb, err)
		check(tb, cursor.All(ctx, &docs))
		return docs
	}
	for _, info := range all(db.ListCollections(ctx, bson.D{})) {
		c := db.Collection(info.Lookup("name").StringValue())
		add(c.Name(), "options", normalize(tb, info.Lookup("options").Document(), without))
		for _, index := range all(c.Indexes().List(ctx)) {
			add(c.Name(), "index", normalize(tb, index, without))
		}
		for _, doc := range all(c.Find(ctx, bson.D{})) {
			add(c.Name(), "document", doc)
		}
	}
	slices.Sort(lines)
	return lines
}

// normalize orders the top level of a collection's or an index's options, where order
// means nothing. It leaves out the defaults that collMod spells out and create does not.
func normalize(tb testing.TB, raw bson.Raw, without []string) bson.Raw {
	tb.Helper()
	var doc bson.D
	check(tb, bson.Unmarshal(raw, &doc))
	doc = slices.DeleteFunc(doc, func(e bson.E) bool {
		return slices.Contains(without, e.Key) || e.Key == "validationAction" && e.Value == "error" || e.Key == "validationLevel" && e.Value == "strict"
	})
	slices.SortFunc(doc, func(a, b bson.E) int { return strings.Compare(a.Key, b.Key) })
	sorted, err := bson.Marshal(doc)
	check(tb, err)
	return sorted
}

// RequireEqual fails the test unless two databases have the same [Dump].
func RequireEqual(tb testing.TB, got, want *mongo.Database) {
	tb.Helper()
	a, b := append(Dump(tb, got), "(the end)"), append(Dump(tb, want), "(the end)")
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			tb.Fatalf("the databases differ\n%s has %s\n%s has %s", got.Name(), a[i], want.Name(), b[i])
		}
	}
}
