package dts

import (
	"strconv"

	"github.com/milepost-cdc/milepost/codec"
	"github.com/milepost-cdc/milepost/codec/internal/mysqltype"
)

// The branches of the union of values.
const (
	avroNull = iota
	avroInteger
	avroCharacter
	avroDecimal
	avroFloat
	avroTimestamp
	avroDateTime
	avroZonedTimestamp
	avroBinaryGeometry
	avroTextGeometry
	avroBinaryObject
	avroTextObject
	avroEmpty
	avroBranches
)

func (d *avroDecoder) value(r *avroReader, t *columnType) codec.Value {
	switch r.branch(avroBranches) {
	case avroInteger:
		r.int() // its width
		return t.integer(r.bytes(), false)
	case avroCharacter:
		charset := r.bytes()
		return t.characters(r.bytes(), charset)
	case avroDecimal:
		text, _, _ := r.bytes(), r.int(), r.int()
		return codec.DecimalValue(text)
	case avroFloat:
		f, _, _ := r.double(), r.int(), r.int()
		if t.Class == mysqltype.Float {
			return codec.FloatValue(f, 32)
		}
		return codec.FloatValue(f, 64)
	case avroTimestamp:
		return t.instant(r.long(), r.int())
	case avroDateTime:
		return d.dateTime(r, t)
	case avroZonedTimestamp:
		clock := d.dateTime(r, &columnType{}).Bytes()
		return mysqltype.Instant(append(append(clock, ' '), r.bytes()...), nil)
	case avroBinaryGeometry, avroBinaryObject:
		r.bytes() // its type
		return t.blob(r.bytes(), nil)
	case avroTextGeometry:
		r.bytes()
		return codec.TextValue(r.bytes())
	case avroTextObject:
		r.bytes()
		return t.characters(r.bytes(), nil)
	case avroEmpty:
		if symbol := r.branch(1 << 31); symbol == 1 {
			return codec.Value{}
		} else if symbol > 1 {
			return codec.BadValue(codec.KindBytes, nil, errValueType)
		}
	}
	return codec.NullValue()
}

// dateTime spells a DATE, TIME, DATETIME or YEAR as MySQL does.
func (d *avroDecoder) dateTime(r *avroReader, t *columnType) codec.Value {
	const year, month, day, hour, minute, second, millis, micros, nanos = 0, 1, 2, 3, 4, 5, 6, 7, 8
	var part [9]int64
	var sent [9]bool
	negative := false
	for i := range part {
		if sent[i] = r.branch(2) == 1; sent[i] {
			n := r.int()
			part[i], negative = max(n, -n), negative || n < 0
		}
	}
	digits := max(int(min(r.int(), 9)), t.digits)

	hasDate, hasClock := sent[year], sent[hour]
	switch t.Class {
	case mysqltype.Year:
		return codec.IntValue(part[year])
	case mysqltype.Date:
		hasDate, hasClock = true, false
	case mysqltype.Time:
		hasDate, hasClock = false, true
	case mysqltype.DateTime:
		hasDate, hasClock = true, true
	}
	var buf [96]byte
	text := buf[:0]
	if negative {
		text = append(text, '-')
	}
	if hasDate {
		text = appendPadded(append(appendPadded(append(appendPadded(text, part[year], 1000), '-'), part[month], 10), '-'), part[day], 10)
		if !hasClock {
			return codec.DateValue(d.text.keep(text))
		}
		text = append(text, ' ')
	}
	text = appendPadded(append(appendPadded(append(appendPadded(text, part[hour], 10), ':'), part[minute], 10), ':'), part[second], 10)
	fraction, okMicros := refine(part[millis], part[micros])
	fraction, okNanos := refine(fraction, part[nanos])
	if !okMicros || !okNanos || fraction >= 1e9 {
		return codec.BadValue(codec.KindDateTime, d.text.keep(text), errFraction)
	}
	kept := d.text.keep(appendFraction(text, fraction, digits))
	if !hasDate {
		return codec.TimeValue(kept)
	}
	return codec.DateTimeValue(kept)
}

// refine adds three digits to a fraction. Tencent does not say whether the finer
// field holds just those or the whole fraction, and the value shows which.
func refine(coarse, fine int64) (int64, bool) {
	if fine < 1000 {
		return coarse*1000 + fine, true
	}
	return fine, coarse == 0 || coarse == fine/1000
}

// appendPadded gives n as many digits as unit has, or more.
func appendPadded(dst []byte, n, unit int64) []byte {
	for ; unit > 1 && n < unit; unit /= 10 {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, n, 10)
}
