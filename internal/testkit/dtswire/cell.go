package dtswire

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

// TypeOf returns a column type that holds every value of v's Go type, or "" if
// there is none. A [json.Number] is a DECIMAL, and nil is text.
func TypeOf(v any) string {
	t := reflect.TypeOf(v)
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch t {
	case nil, reflect.TypeFor[absent]():
		return "longtext"
	case reflect.TypeFor[time.Time]():
		return "timestamp(6)"
	case reflect.TypeFor[json.Number]():
		return "decimal(65,30)"
	case reflect.TypeFor[json.RawMessage]():
		return "json"
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Bool:
		return "tinyint(1)"
	case zero.CanInt():
		return "bigint"
	case zero.CanUint():
		return "bigint unsigned"
	case t.Kind() == reflect.Float32:
		return "float"
	case t.Kind() == reflect.Float64:
		return "double"
	case t.Kind() == reflect.String:
		return "longtext"
	case isBytes(t):
		return "longblob"
	}
	return ""
}

func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

// cell is one value, checked against its column.
type cell struct {
	null, absent bool
	text         string    // as MySQL prints it: UTF-8, unless it is binary
	stored       string    // text in the column's charset
	float        float64   // of a FLOAT or DOUBLE
	instant      time.Time // of a TIMESTAMP; zero for the zero date
	clock        clock     // of a DATE, TIME or DATETIME
}

// clock is a zoneless date or time. In a negative TIME every part is negative.
type clock struct{ year, month, day, hour, minute, second, micros int }

func cells(columns []column, row Row) ([]cell, error) {
	if row == nil {
		return nil, nil
	}
	if len(row) != len(columns) {
		return nil, fmt.Errorf("a row has %d values for %d columns", len(row), len(columns))
	}
	list := make([]cell, len(row))
	for i, v := range row {
		var err error
		if list[i], err = columns[i].cell(v); err != nil {
			return nil, fmt.Errorf("column %q (%s), given a %T: %w", columns[i].Name, columns[i].Type, v, err)
		}
	}
	return list, nil
}

var errMisfit = errors.New("the value does not fit the column")

func (c *column) cell(value any) (cell, error) {
	v := reflect.ValueOf(value)
	for v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	if !v.IsValid() {
		return cell{null: true}, nil
	}
	switch x := v.Interface().(type) {
	case absent:
		return cell{absent: true}, nil
	case time.Time:
		return c.timeCell(x)
	}
	switch {
	case v.Kind() == reflect.Bool && v.Bool():
		return c.textCell("1")
	case v.Kind() == reflect.Bool:
		return c.textCell("0")
	case v.CanInt():
		return c.textCell(strconv.FormatInt(v.Int(), 10))
	case v.CanUint():
		return c.textCell(strconv.FormatUint(v.Uint(), 10))
	case v.CanFloat():
		return c.textCell(strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits()))
	case v.Kind() == reflect.String:
		return c.textCell(v.String())
	case isBytes(v.Type()) && c.class == classChar:
		text, err := charset(c.Charset).NewDecoder().Bytes(v.Bytes())
		return cell{text: string(text), stored: string(v.Bytes())}, err
	case isBytes(v.Type()):
		return c.textCell(string(v.Bytes()))
	}
	return cell{}, errMisfit
}

func (c *column) timeCell(t time.Time) (cell, error) {
	if c.class < classDate {
		return cell{}, errMisfit
	}
	layout := strings.TrimSuffix(".000000"[:c.precision+1], ".")
	switch c.class {
	case classDate:
		layout = time.DateOnly
	case classTime:
		layout = time.TimeOnly + layout
	case classDateTime:
		layout = time.DateTime + layout
	case classTimestamp:
		t, layout = t.UTC(), time.DateTime+layout
	}
	return c.textCell(t.Format(layout))
}

var (
	decimalText = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	clockText   = regexp.MustCompile(`^(?:(\d{4})-(\d\d)-(\d\d))? ?(?:(-?)(\d{2,3}):(\d\d):(\d\d)(?:\.(\d{1,6}))?)?$`)
)

func (c *column) textCell(text string) (cell, error) {
	v := cell{text: text, stored: text}
	var err error
	switch c.class {
	case classInt, classBit, classYear:
		if c.unsigned {
			_, err = strconv.ParseUint(text, 10, 8*c.width)
		} else {
			_, err = strconv.ParseInt(text, 10, 8*c.width)
		}
	case classFloat:
		v.float, err = strconv.ParseFloat(text, 8*c.width)
		v.text = strconv.FormatFloat(v.float, 'g', -1, 8*c.width)
	case classDecimal:
		if !decimalText.MatchString(text) {
			err = errMisfit
		}
	case classChar, classLabel:
		v.stored, err = charset(c.Charset).NewEncoder().String(text)
	case classDate, classTime, classDateTime, classTimestamp:
		v.clock, err = c.parseClock(text)
		if err == nil && c.class == classTimestamp && v.clock != (clock{}) {
			v.instant, err = time.Parse(time.DateTime, text)
		}
	}
	if err != nil {
		return cell{}, errMisfit // the cause would quote the value
	}
	return v, nil
}

func (c *column) parseClock(text string) (clock, error) {
	m := clockText.FindStringSubmatch(text)
	if m == nil || (m[1] != "") != (c.class != classTime) || (m[5] != "") != (c.class != classDate) {
		return clock{}, errMisfit
	}
	number := func(digits string) int {
		n, _ := strconv.Atoi(m[4] + digits) // 0 for a part that is not there
		return n
	}
	return clock{
		number(m[1]), number(m[2]), number(m[3]),
		number(m[5]), number(m[6]), number(m[7]), number((m[8] + "000000")[:6]),
	}, nil
}

// millis returns a TIMESTAMP as Avro and JSON carry it.
func (v *cell) millis() int64 {
	if v.instant.IsZero() {
		return 0
	}
	return v.instant.UnixMilli()
}

// charset leaves text as it is for UTF-8, and for any name that it does not know.
func charset(name string) encoding.Encoding {
	switch name {
	case "gbk":
		return simplifiedchinese.GBK
	case "gb18030":
		return simplifiedchinese.GB18030
	case "big5":
		return traditionalchinese.Big5
	case "latin1":
		return charmap.Windows1252
	}
	return encoding.Nop
}
