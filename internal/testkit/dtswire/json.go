package dtswire

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
)

func jsonRecord(en *entry, row images) (value []byte, err error) {
	fields := en.flatFields()
	fields["columns"] = en.flatColumns()
	if fields["oldColumns"], err = en.jsonImage(row.before); err != nil {
		return nil, err
	}
	if fields["newColumns"], err = en.jsonImage(row.after); err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

func (en *entry) jsonImage(image []cell) ([]*string, error) {
	var list []*string
	for i, v := range image {
		switch c := &en.columns[i]; {
		case v.absent:
			return nil, fmt.Errorf("column %q is Absent, which the JSON format has no known way to say", c.Name)
		case v.null:
			list = append(list, nil)
		case c.class == classBinary:
			list = append(list, new("0x"+hex.EncodeToString([]byte(v.text))))
		case c.class == classTimestamp:
			list = append(list, new(strconv.FormatInt(v.millis(), 10)))
		default:
			list = append(list, new(v.text))
		}
	}
	return list, nil
}
