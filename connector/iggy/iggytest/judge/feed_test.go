package judge_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"iggybridge/connector/iggy/iggytest"
)

var (
	allGroups = []string{
		"streams", "topics", "partitions", "consumer_groups", "consumer_group_members", "users", "personal_access_tokens", "sessions",
	}
	activityGroups = []string{"consumer_group_members", "sessions"}
	resourceGroups = []string{"streams", "topics", "partitions", "consumer_groups", "users", "personal_access_tokens"}
)

// feed writes the events of a correct bridge, step by step, so that a test can leave a step out or spoil one.
type feed struct {
	sim    *iggytest.Server
	groups []string
	events [][]byte

	epochs, seq int
	link        string // the attributes that name the event before the epoch
	op          uint64 // published up to here
}

func newFeed(tb testing.TB, seed uint64, groups ...string) *feed {
	tb.Helper()
	sim, err := iggytest.Start(iggytest.Options{Seed: seed, FirstOp: 1<<53 + 1})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(sim.Close)
	sim.Churn(200)
	return &feed{sim: sim, groups: groups}
}

func (f *feed) newEpoch() {
	if f.seq > 0 {
		f.link = fmt.Sprintf(`"prevepoch":"e%d","prevseq":"%d",`, f.epochs, f.seq)
	}
	f.epochs, f.seq = f.epochs+1, 0
}

func (f *feed) emit(typ, id, subject string, at time.Time, data string) {
	attributes := ""
	if typ != "heartbeat" {
		f.seq++
		attributes = fmt.Sprintf(`"seq":"%d",`, f.seq)
		if f.seq == 1 {
			attributes += f.link
		}
	}
	if subject != "" {
		attributes += fmt.Sprintf(`"subject":%q,`, subject)
	}
	f.events = append(f.events, fmt.Appendf(nil,
		`{"specversion":"1.0","id":%q,"source":"/iggy","type":"iggy.metadata.%s","time":%q,`+
			`"datacontenttype":"application/json","logid":%q,"epoch":"e%d",%s"data":%s}`,
		cmp.Or(id, fmt.Sprint("n", len(f.events))), typ, at.UTC().Format(time.RFC3339Nano), f.sim.LogID(), f.epochs, attributes, data))
}

func (f *feed) records() []iggytest.Record {
	histories := f.sim.Histories()
	return histories[len(histories)-1].Records
}

// pending returns the records that are due.
func (f *feed) pending() (due []iggytest.Record) {
	for _, r := range slices.Backward(f.records()) {
		if r.Op <= f.op {
			break
		}
		if r.In(f.groups) {
			due = append(due, r)
		}
	}
	slices.Reverse(due)
	return due
}

func (f *feed) publish(records ...iggytest.Record) {
	for _, r := range records {
		typ := "change." + r.Group + "." + r.Kind
		if r.Kind[0] <= '9' {
			typ = "change.unknown"
		}
		f.emit(typ, fmt.Sprintf("%d-%d-%s", r.Op, r.Ordinal, r.Checksum), r.Subject, time.UnixMicro(int64(r.Timestamp)), string(r.Raw))
	}
}

// follow commits n ops and publishes all that is due.
func (f *feed) follow(n int) {
	f.sim.Churn(n)
	f.publish(f.pending()...)
	f.op = f.sim.HeadOp()
}

// evict makes Iggy forget all but so many resource records, and one activity record.
func (f *feed) evict(resource int) {
	f.sim.Node(0).SetCapacity(resource, 1)
	f.sim.Node(0).SetCapacity(roomy, roomy)
}

const roomy = 1 << 20

// rescue commits ops of both rings, of which Iggy forgets some activity, and publishes only the resource records.
func (f *feed) rescue() {
	f.sim.ChurnActivity(5)
	f.evict(roomy)
	f.sim.Churn(30)
	f.sim.ChurnResources(1)
	f.publish(slices.DeleteFunc(f.pending(), func(r iggytest.Record) bool { return r.In(activityGroups) })...)
	f.op = f.sim.HeadOp()
}

func (f *feed) start(reason string, lost ...string) {
	f.newEpoch()
	f.op = f.sim.HeadOp()
	groups, _ := json.Marshal(f.selection())
	missing, _ := json.Marshal(append([]string{}, lost...))
	f.emit("rebuild.started", "", "", time.Now(),
		fmt.Sprintf(`{"reason":%q,"log_id":%q,"op":%d,"groups":%s,"lost":%s}`, reason, f.sim.LogID(), f.op, groups, missing))
}

func (f *feed) selection() []string {
	if f.groups == nil {
		return allGroups
	}
	return f.groups
}

type item struct{ group, subject, data string }

func (f *feed) items() (items []item) {
	state := f.sim.State()
	subjects := slices.Sorted(maps.Keys(state))
	for _, group := range f.selection() {
		for _, subject := range subjects {
			if data := string(state[subject]); strings.HasPrefix(data, `{"group":"`+group+`"`) {
				items = append(items, item{group, subject, data})
			}
		}
	}
	return items
}

func (f *feed) stage(items []item) {
	for _, it := range items {
		f.emit("item."+it.group, "", it.subject, time.Now(), it.data)
	}
}

func (f *feed) finish(items []item) {
	f.stage(items)
	f.emit("rebuild.completed", "", "", time.Now(), fmt.Sprintf(`{"log_id":%q,"op":%d,"items":%d}`, f.sim.LogID(), f.op, len(items)))
}

func (f *feed) rebuild(reason string, lost ...string) {
	f.start(reason, lost...)
	f.finish(f.items())
}

func (f *feed) interrupt(reason string, lost ...string) {
	f.start(reason, lost...)
	f.stage(f.items()[:2])
}

func (f *feed) heartbeat() {
	f.emit("heartbeat", "", "", time.Now(), fmt.Sprintf(`{"log_id":%q,"op":%d,"last_seq":%d}`, f.sim.LogID(), f.sim.HeadOp(), f.seq))
}

// spoil edits the last event.
func (f *feed) spoil(from, to string) {
	last := &f.events[len(f.events)-1]
	if !strings.Contains(string(*last), from) {
		panic(fmt.Sprintf("no %s in %s", from, *last))
	}
	*last = []byte(strings.Replace(string(*last), from, to, 1))
}

// create publishes a stream_created with this name.
func (f *feed) create(name string) {
	f.sim.CreateStream(name)
	f.follow(0)
}
