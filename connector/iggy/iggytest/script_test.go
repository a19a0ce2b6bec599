package iggytest

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestAScriptLeavesIggysRecords(t *testing.T) {
	s := start(t, Options{})
	id := s.CreateUser("ada")
	ada := s.As(id)
	var first, second Session
	for _, c := range []struct {
		do func()
		// want has the kind, actor and reason of each record, and mention is in the last one.
		want, mention string
	}{
		{func() { ada.CreateStream("a") }, "stream_created 1", ""},
		{func() { ada.RenameStream(0, "b") }, "stream_updated 1", `"name":"b"`},
		{func() { s.CreateTopic(0, "c", 1) }, "topic_created 0", ""},
		{func() { s.RenameTopic(0, 0, "d") }, "topic_updated 0", `"name":"d"`},
		{func() { s.SetTopicOptions(0, 0, Option{"size", "5", "uint64", true}) }, "topic_updated 0", `"size":{"value":"5","kind":"uint64","explicit":false}`},
		{func() { s.SetPartitions(0, 0, 2) }, "partitions_changed 0", `"partitions_count":2`},
		{func() { s.DeleteConsumerGroup(0, 0, s.CreateConsumerGroup(0, 0, "e")) }, "consumer_group_created 0, consumer_group_deleted 0", ""},
		{func() { s.CreateConsumerGroup(0, 0, "f") }, "consumer_group_created 0", `"group_id":1`},
		{func() { first, second = ada.OpenSession(), s.OpenSession() }, "session_registered 1, session_registered 0", ""},
		{func() { first.Join(0, 0, 1) }, "consumer_group_member_joined 1", `"partition_ids":[0,1]`},
		{func() { s.HandOver(0, 0, 1, 1, second.Join(0, 0, 1)) }, "consumer_group_member_joined 0, consumer_group_partition_handed_over", `"member_id":1`},
		{func() { first.Leave(0, 0, 1) }, "consumer_group_member_left 1 left, consumer_group_partition_handed_over 1", ""},
		{func() { second.Expire() }, "consumer_group_member_left session_ended, session_closed expired", ""},
		{func() { first.Logout() }, "session_closed 1 logout", ""},
		{func() { s.Grant(id, OnTopic(0, 0, "read_topic"), OnStream(7, "read_stream")) }, "user_permissions_updated 0 updated", `"topics":{"0":{"manage_topic":false,"read_topic":true,`},
		{func() { s.DeleteTopic(0, 0) }, "topic_deleted 0, user_permissions_updated 0 resource_deleted", `"topics":null},"7":{"manage_stream":false,"read_stream":true,`},
		{func() { s.Revoke(id, "streams.7.read_stream") }, "user_permissions_updated 0 updated", `"streams":null`},
		{func() { ada.CreateToken("g", time.UnixMicro(9)) }, "personal_access_token_created 1", `"expiry":9`},
		{func() { ada.ExpireToken("g") }, "personal_access_token_deleted expired", ""},
		{func() { ada.CreateToken("h", time.Time{}); s.RenameUser(id, "i") }, "personal_access_token_created 1, user_updated 0", `"username":"i"`},
		{func() { s.SetActive(id, false) }, "user_updated 0, personal_access_token_deleted 0 deleted", ""},
	} {
		before := len(present(s).Records)
		c.do()
		var got []string
		var last Record
		for _, last = range present(s).Records[before:] {
			r := parse[struct {
				Actor  *int `json:"actor_user_id"`
				Reason string
			}](t, last.Raw)
			text := last.Kind
			if r.Actor != nil {
				text += fmt.Sprint(" ", *r.Actor)
			}
			got = append(got, strings.TrimSpace(text+" "+r.Reason))
		}
		if strings.Join(got, ", ") != c.want || !strings.Contains(string(last.Raw), c.mention) {
			t.Errorf("got %q, ending with %s; want %q, with %s", got, last.Raw, c.want, c.mention)
		}
	}
}

func TestAScriptThatIggyWouldRefusePanics(t *testing.T) {
	s := start(t, Options{})
	for want, do := range map[string]func(){
		"no entity":     func() { s.RenameStream(5, "a") },
		"root":          func() { s.DeleteUser(Root) },
		"no permission": func() { s.As(Root).CreateUser("a", OnTopic(0, 0, "manage_servers")) },
		"no token":      func() { s.DeleteToken("a") },
		"has ended":     func() { session := s.OpenSession(); session.Logout(); session.Logout() },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got %s, want a panic that says %q", got, want)
				}
			}()
			do()
		}()
	}
}
