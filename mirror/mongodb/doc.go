// Package mongodb connects a consumer to MongoDB. Its [Source] reads the collections
// that a change stream comes from, and [NewTarget] keeps a mirror's copy of them.
package mongodb
