package where_test

import (
	"fmt"
	"strings"
	"testing"

	"iggybridge/connector/entity"
)

func manyGrants() *entity.Event {
	change := *grant.Change
	change.Granted = nil
	var streams []string
	for i := range uint32(6000) {
		change.Granted = append(change.Granted, entity.Grant{Permission: "read_stream", StreamID: &i, Stream: fmt.Sprint("team-orders-", i)})
		streams = append(streams, fmt.Sprintf(`"%d":{"read_stream":true}`, i))
	}
	change.After = []byte(`{"permissions":{"streams":{` + strings.Join(streams, ",") + `}}}`)
	return &entity.Event{ID: "many", Change: &change}
}

func TestOrdinaryFiltersWorkOnALargeEvent(t *testing.T) {
	e := manyGrants()
	for _, expression := range []string{
		`granted.exists(g, g.permission == "read_stream" && has(g.stream) && g.stream == "team-orders-5999")`,
		`granted.all(g, after != null && size(granted) > 5 && granted != [] && g.stream.lowerAscii().matches("^(team|ops)-[a-z]+-[0-9]{1,8}$"))`,
		`granted.all(g, g.stream.matches("^" + "team|" + names.user))`,
		`granted.exists(g, g.stream in [` + strings.Repeat(`"some-stream", `, 400) + `"team-orders-5999"])`,
		`granted.all(g, ["a-", "b-", "c-", "d-", "team-"].exists(p, g.stream.startsWith(p)))`,
		`(granted + revoked).filter(g, g.stream_id >= 0).map(g, g.stream + "/" + g.permission).join(", ").contains("5999/read")`,
		`granted.all(g, string(g.stream_id) in after.permissions.streams && after.permissions.streams[string(g.stream_id)].read_stream)`,
		`before != after && after == after && granted.exists(a, granted.exists(b, a.stream_id != b.stream_id))`,
		strings.Repeat(`names.stream == "a" || `, 300) + `exact`,
	} {
		if matched, err := match(t, expression, e); !matched {
			t.Errorf("%.100s: %v", expression, err)
		}
	}
}
