package mongodb

import (
	"context"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/milepost-cdc/milepost/codec"
	mongocodec "github.com/milepost-cdc/milepost/codec/mongodb"
	"github.com/milepost-cdc/milepost/consumer/source"
	"github.com/milepost-cdc/milepost/ddl"
	"github.com/milepost-cdc/milepost/mirror/internal/target"
)

var (
	// constraintOptions are those of a collection or an index that refuse or delete documents.
	constraintOptions = []string{"validator", "validationLevel", "validationAction", "expireAfterSeconds", "unique", "prepareUnique", "forceNonUnique"}
	// uncopiedOptions would cap a collection or make it temporary, or only repeat what the server knows.
	uncopiedOptions = []string{"capped", "size", "max", "cappedSize", "cappedMax", "temp", "autoIndexId", "idIndex", "ns"}
)

// changeableOptions are those of a collection that collMod can set, with the values that stand for their absence.
var changeableOptions = marshal(bson.D{
	{Key: "validator", Value: bson.D{}},
	{Key: "validationLevel", Value: "strict"},
	{Key: "validationAction", Value: "error"},
	{Key: "expireAfterSeconds", Value: "off"},
	{Key: "changeStreamPreAndPostImages", Value: bson.M{"enabled": false}},
})

// members returns a document's members, with bson.RawValue values.
func members(document bson.Raw) bson.D {
	elements, _ := document.Elements() // it is nil, or comes from the driver
	all := make(bson.D, len(elements))
	for i, e := range elements {
		all[i] = bson.E{Key: e.Key(), Value: e.Value()}
	}
	return all
}

// marshal is for values that were BSON before, or are constants, so it cannot fail.
func marshal(document bson.D) bson.Raw {
	raw, _ := bson.Marshal(append(bson.D{}, document...))
	return raw
}

func without(document bson.Raw, names ...string) bson.Raw {
	return marshal(slices.DeleteFunc(members(document), func(e bson.E) bool { return slices.Contains(names, e.Key) }))
}

// withoutConstraints leaves them out of the options of a collection or an index, unless the user has asked for them.
func (d *targetDriver) withoutConstraints(settings bson.Raw) bson.Raw {
	if d.constraints {
		return settings
	}
	return without(settings, constraintOptions...)
}

// copiedOptions returns those of a collection's options that the copy gets.
func (d *targetDriver) copiedOptions(settings bson.Raw) bson.Raw {
	return d.withoutConstraints(without(settings, uncopiedOptions...))
}

// arguments returns those of each command that repeats a change.
func arguments(change *ddl.Change) ([]bson.Raw, error) {
	commands, err := mongocodec.Commands(change)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", target.ErrRefused, err)
	}
	all := make([]bson.Raw, len(commands))
	for i, command := range commands {
		if all[i], err = bson.Marshal(command.Body[1:]); err != nil {
			return nil, fmt.Errorf("%w: %w", target.ErrRefused, err)
		}
	}
	return all, nil
}

func (d *targetDriver) Reads(from source.Source) bool {
	_, ok := from.(*Source)
	return ok
}

// original returns a collection as the source has it now. It is nil if there is none, or if the source is of another kind.
func original(ctx context.Context, from source.Source, name codec.Name) (*collectionRead, error) {
	s, ok := from.(*Source)
	if !ok {
		return nil, nil
	}
	name, err := s.url.qualify(name)
	var c *collectionRead
	if err == nil {
		c, err = s.client.existing(ctx, name)
	}
	if err != nil {
		return nil, fmt.Errorf("the source's collection %q: %w", name, err)
	}
	return c, nil
}

// modelOptions returns the options for a new collection.
func (d *targetDriver) modelOptions(ctx context.Context, name codec.Name, like target.Model) (bson.Raw, error) {
	var stated bson.Raw
	if like.Change != nil && like.Change.Kind == ddl.CreateCollection {
		all, err := arguments(like.Change)
		if err != nil {
			return nil, err
		}
		stated = all[0]
	}
	// A view must have the collation of the views that it reads, as they were at this point of the stream.
	if isSet(stated, "viewOn") {
		return d.copiedOptions(stated), nil
	}
	now, err := original(ctx, like.Source, name)
	if err != nil {
		return nil, err
	}
	// The name may since have passed to something of another kind, such as a view, which could not take the stream's documents.
	if now != nil && sameKind(now.info.Options, stated) {
		stated = now.info.Options
	}
	return d.copiedOptions(stated), nil
}

// sameKind reports whether two sets of options are both those of a view, of a time series, or of an ordinary collection.
func sameKind(a, b bson.Raw) bool {
	return isSet(a, "viewOn") == isSet(b, "viewOn") && isSet(a, "timeseries") == isSet(b, "timeseries")
}

// alterCollection calls alter if the copy has the collection. It adds the name to any error.
// It leaves a time series alone, since no stream has its documents or the options that it was made with.
func (d *targetDriver) alterCollection(ctx context.Context, name codec.Name, alter func(*collectionRead) (bool, error)) (fits bool, err error) {
	if name, err = d.resolve(name); err != nil {
		return false, err
	}
	c, err := d.client.existing(ctx, name)
	if fits = true; c != nil && c.info.Type != "timeseries" {
		fits, err = alter(c)
	}
	if err != nil {
		return false, fmt.Errorf("MongoDB collection %q: %w", name, err)
	}
	return fits, nil
}

func (d *targetDriver) Follow(ctx context.Context, change *ddl.Change) (fits bool, err error) {
	return d.alterCollection(ctx, change.Object, func(c *collectionRead) (bool, error) {
		commands, err := arguments(change)
		if err != nil {
			return false, err
		}
		switch change.Kind {
		case ddl.CreateCollection:
			return d.matchOptions(ctx, c, commands[0])
		case ddl.CollMod:
			return true, d.followCollMod(ctx, c, commands[0])
		case ddl.CreateIndexes:
			return true, d.changeIndexes(ctx, c, func(x *indexSet) error { return x.followCreate(ctx, commands[0].Lookup("indexes").Array()) })
		case ddl.DropIndexes:
			return true, d.changeIndexes(ctx, c, func(x *indexSet) error { return x.followDrop(ctx, commands) })
		}
		return false, fmt.Errorf("a change of the kind %s is not one of options or indexes", change.Kind)
	})
}

func (d *targetDriver) followCollMod(ctx context.Context, c *collectionRead, settings bson.Raw) error {
	if index, ok := settings.Lookup("index").DocumentOK(); ok {
		if err := d.changeIndexes(ctx, c, func(x *indexSet) error { return x.followCollMod(ctx, index) }); err != nil {
			return err
		}
	}
	if rest := members(d.copiedOptions(without(settings, "index"))); len(rest) > 0 {
		return c.alter(ctx, "collMod", rest...)
	}
	return nil
}

func (d *targetDriver) Match(ctx context.Context, from source.Source, name codec.Name) (fits bool, err error) {
	now, err := original(ctx, from, name)
	if now == nil {
		return err == nil, err
	}
	return d.alterCollection(ctx, name, func(c *collectionRead) (bool, error) {
		if now.info.Type != "collection" {
			// It cannot be loaded, so a misfit would not help. What does not fit yet, the stream is still to drop or change.
			_, err := d.matchOptions(ctx, c, now.info.Options)
			if code := errorCode(err); code == codeViewCycle || code == codeNotSupportedOnView {
				err = nil
			}
			return true, err
		}
		if fits, err := d.matchOptions(ctx, c, now.info.Options); !fits || err != nil {
			return fits, err
		}
		specs, exists, err := now.listIndexes(ctx)
		if !exists {
			return true, err
		}
		return true, d.changeIndexes(ctx, c, func(x *indexSet) error { return x.match(ctx, specs) })
	})
}

// matchOptions gives a collection the options that are wanted, or reports false if it would have to be created anew.
func (d *targetDriver) matchOptions(ctx context.Context, c *collectionRead, want bson.Raw) (fits bool, err error) {
	have := c.info.Options
	if !sameKind(have, want) || isSet(have, "capped") || c.info.isClustered() != isSet(want, "clusteredIndex") || !hasCollation(c.info.collation(), want) {
		return false, nil
	}
	var changes bson.D
	for _, option := range members(d.withoutConstraints(changeableOptions)) {
		valueIn := func(settings bson.Raw) bson.RawValue {
			if value := settings.Lookup(option.Key); !value.IsZero() {
				return value
			}
			return changeableOptions.Lookup(option.Key)
		}
		if !sameValue(valueIn(have), valueIn(want)) {
			changes = append(changes, bson.E{Key: option.Key, Value: valueIn(want)})
		}
	}
	if isSet(want, "viewOn") && isSet(want, "pipeline") {
		changes = append(changes, bson.E{Key: "viewOn", Value: want.Lookup("viewOn")}, bson.E{Key: "pipeline", Value: want.Lookup("pipeline")})
	}
	if changes == nil {
		return true, nil
	}
	return true, c.alter(ctx, "collMod", changes...)
}

// hasCollation reports whether a stored collation is the one in some options, which need not spell out its defaults.
func hasCollation(have, settings bson.Raw) bool {
	want, _ := settings.Lookup("collation").DocumentOK()
	if locale, _ := want.Lookup("locale").StringValueOK(); locale == "" || locale == "simple" {
		return have == nil
	}
	return !slices.ContainsFunc(members(without(want, "version")), func(e bson.E) bool { return !sameValue(have.Lookup(e.Key), want.Lookup(e.Key)) })
}
