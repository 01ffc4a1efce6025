package jobd

import (
	"encoding/json"
	"reflect"
	"testing"
)

func TestALineIsReadAsJSONWouldReadIt(t *testing.T) {
	for _, line := range []string{
		`{"cancel":4}`, ` { "saved" : 9 } `,
		`{"seq":1,"id":"a\"\\","ref":"é\u00e9","queue":"q","type":"","key":"}:,","attempt":2,"repeat":true,"meta":{},"payload":null}`,
		`{"payload":{"a":["}",{"\\\"":"]"}],"seq":5},"seq":2,"meta":{"a":"b","payload":"c"},"later":[{},[]],"state":"\\"}`,
		`{"seq":3,"meta":null,"resumed":{"by":"signal","value":[1,2]},"payload":"\"\\\""}`,
	} {
		var want request
		if err := json.Unmarshal([]byte(line), &want); err != nil {
			t.Fatal(err)
		}
		if got, err := parseRequest([]byte(line + "\n")); err != nil || !reflect.DeepEqual(*got, want) {
			t.Errorf("%s: got %+v, %v; want %+v", line, got, err, want)
		}
		for end := range len(line) - 2 {
			if _, err := parseRequest([]byte(line[:end])); err == nil {
				t.Errorf("%s is taken for a line", line[:end])
			}
		}
	}
}
