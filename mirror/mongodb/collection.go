package mongodb

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/milepost-cdc/milepost/codec"
)

// collectionInfo is an entry of listCollections.
type collectionInfo struct {
	Type    string   `bson:"type"` // collection, view or timeseries
	IDIndex bson.Raw `bson:"idIndex"`
	Options bson.Raw `bson:"options"`
	Info    struct {
		UUID bson.Binary `bson:"uuid"` // a view has none
	} `bson:"info"`
}

// collation returns nil if strings compare as bytes.
func (c *collectionInfo) collation() bson.Raw {
	collation, _ := c.Options.Lookup("collation").DocumentOK()
	return collation
}

// isClustered reports whether the documents are stored in the order of _id, in place of an index on it.
func (c *collectionInfo) isClustered() bool { return isSet(c.Options, "clusteredIndex") }

// isSet reports whether an option is there, and is not false.
func isSet(settings bson.Raw, name string) bool {
	value := settings.Lookup(name)
	on, isBool := value.BooleanOK()
	return on || !isBool && !value.IsZero()
}

// lookUp asks the server about the collection. That cannot be done in a transaction.
func (r *collectionRead) lookUp(ctx context.Context) (info collectionInfo, exists bool, err error) {
	request, cancel := r.request(ctx)
	defer cancel()
	var listed []collectionInfo
	cursor, err := r.collection.Database().ListCollections(request, bson.D{{Key: "name", Value: r.collection.Name()}})
	if err == nil {
		err = cursor.All(request, &listed)
	}
	if err != nil || len(listed) == 0 {
		return info, false, driverError(err)
	}
	return listed[0], true, nil
}

func (r *collectionRead) name() codec.Name {
	return codec.Name{Database: r.collection.Database().Name(), Table: r.collection.Name()}
}
