package settings

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"
)

// weekday is a number that decodes itself from a word.
type weekday int

func (d *weekday) UnmarshalText(text []byte) error {
	*d = weekday(len(text))
	return nil
}

// percent has an error of its own, which wraps that of strconv.
type percent int

func (p *percent) Decode(text string) error {
	n, err := strconv.Atoi(strings.TrimSuffix(text, "%"))
	*p = percent(n)
	if err != nil {
		return fmt.Errorf("write a percentage: %w", err)
	}
	return nil
}

// variety has the types and tags that a user's sink may declare, and ours do not.
type variety struct {
	Port     uint16
	Offset   int64   `min:"-5" max:"5"`
	Serial   uint64  `max:"18446744073709551614"`
	Limit    *int    `min:"1" max:"5"`
	Rate     float64 `min:"0" max:"0.5"`
	Weight   float32
	Wait     time.Duration `min:"1s" max:"1d"`
	Pause    *time.Duration
	Verbose  *bool
	Method   string   `oneof:"GET,PUT,if_match"`
	Unit     string   `oneof:"m,M"`
	Version  int      `oneof:"1,2"`
	Modes    []string `oneof:"read,write"`
	Ports    []int    `max:"99"`
	Waits    []time.Duration
	Mirrors  []url.URL
	Headers  map[string]string
	Quotas   map[int]uint8 `max:"9"`
	Day      weekday
	Peer     net.IP
	Greeting []byte
	Raw      json.RawMessage
	Share    *percent
	Proxies  []*url.URL
	Extra    http.Header
	Timeouts map[string]time.Duration
	Names    []string
	Mode     fs.FileMode
	From     time.Time
	Step     int     `oneof:"08,010,50" max:"20"`
	Scale    float64 `oneof:"0.5,1.0"`
	Region   string  `oneof:"us east, us west"`
}

// readVariety sets one variable, and returns its field as text.
func readVariety(t *testing.T, field, text string) (string, error) {
	t.Helper()
	t.Setenv("BRIDGE_OWN_"+strings.ToUpper(field), text)
	var (
		r   Reader
		got variety
	)
	r.Read("BRIDGE_OWN", &got)
	return fmt.Sprint(reflect.Indirect(reflect.ValueOf(got).FieldByName(field))), r.Err()
}

func TestEveryTypeIsReadAsPeopleTypeIt(t *testing.T) {
	for _, c := range []struct{ field, text, want string }{
		{"Port", "010", "10"},
		{"Offset", "-05", "-5"},
		{"Serial", "18446744073709551614", "18446744073709551614"},
		{"Limit", "05", "5"},
		{"Rate", ".5", "0.5"},
		{"Weight", "1e3", "1000"},
		{"Wait", "1 day", "24h0m0s"},
		{"Pause", "2d", "48h0m0s"},
		{"Verbose", "Yes", "true"},
		{"Method", "GET", "GET"},
		{"Method", "put", "PUT"},
		{"Method", "If-Match", "if_match"},
		{"Unit", "M", "M"},
		{"Version", "2", "2"},
		{"Modes", "Read, write,", "[read write]"},
		{"Ports", "1, 010,", "[1 10]"},
		{"Waits", "1h 30m, 1 day", "[1h30m0s 24h0m0s]"},
		{"Headers", "a: b c, d :e,", "map[a:b c d:e]"},
		{"Quotas", "010: 09", "map[10:9]"},
		{"Day", "monday", "6"},
		{"Peer", "127.0.0.1", "127.0.0.1"},
		{"Greeting", "a, b", "[97 44 32 98]"},
		{"Raw", "010", "[48 49 48]"},
		{"Share", "5%", "5"},
		{"Proxies", "http://a,http://b", "[http://a http://b]"},
		{"Headers", "a:http://b:80", "map[a:http://b:80]"},
		{"Extra", "Authorization: Bearer x", "map[Authorization:[Bearer x]]"},
		{"Names", "'a', 'b'", "[a b]"},
		{"Names", "“a”,“b”", "[a b]"},
		{"Ports", `"1", "2"`, "[1 2]"},
		{"Mode", "0644", "-rw-r--r--"},
		{"Mode", "600", "-rw-------"},
		{"From", "2025-10-13 14:00 +02:00", "2025-10-13 12:00:00 +0000 UTC"},
		{"Step", "010", "10"},
		{"Step", "8", "8"},
		{"Scale", "1", "1"},
		{"Region", "US West", "us west"},
	} {
		t.Run(c.field, func(t *testing.T) {
			if got, err := readVariety(t, c.field, c.text); err != nil || got != c.want {
				t.Errorf("%q gave %s (%v), want %s", c.text, got, err, c.want)
			}
		})
	}
}

func TestEveryTypeIsHeldToItsTags(t *testing.T) {
	for _, c := range []struct{ field, text, cause string }{
		{"Port", "0x10", "not a whole number"},
		{"Port", "70000", "not a valid uint16"},
		{"Port", "-1", "not a valid uint16"},
		{"Offset", "6", "whole number from -5 to 5"},
		{"Offset", "-6", "whole number from -5 to 5"},
		{"Offset", "1.5", "whole number"},
		{"Serial", "18446744073709551615", "up to 18446744073709551614"},
		{"Limit", "0", "from 1 to 5"},
		{"Rate", "0.51", "number from 0 to 0.5"},
		{"Rate", "NaN", "not a number"},
		{"Weight", "1,5", "not a number"},
		{"Weight", "Inf", "not a number"},
		{"Wait", "25h", "the most is 1d"},
		{"Wait", "1ms", "the least is 1s"},
		{"Pause", "5", "no unit"},
		{"Verbose", "maybe", "neither true nor false"},
		{"Method", "POST", "not one of GET, PUT, if_match"},
		{"Version", "3", "not one of 1, 2"},
		{"Modes", "read,erase", `"erase" is not one of read, write`},
		{"Ports", "1,100", `"100" is not a whole number up to 99`},
		{"Ports", ",", "no entries"},
		{"Mirrors", "http://a,http://ada:hunter2@b:port", "not a valid url.URL"},
		{"Headers", "Authorization hunter2", "name:value"},
		{"Headers", `"a":"hunter2","b":"2"`, "name:value"},
		{"Headers", "{a: hunter2}", "name:value"},
		{"Headers", ":hunter2", "name:value"},
		{"Timeouts", "a:", "name:value"},
		{"Proxies", "https://ada:hunter2#x@b", "not a valid url.URL"},
		{"Proxies", "https://b:port/?token=hunter2#x", "not a valid url.URL"},
		{"Share", "half", "write a percentage"},
		{"Mode", "0999", "not a file mode"},
		{"From", "2025-10-13 14:00", "no time zone"},
		{"Step", "50", "up to 20"},
		{"Step", "9", "not one of"},
		{"Region", "us", "not one of us east, us west"},
		{"Headers", "a:hunter2,a:b", "each name once"},
		{"Quotas", "1:10", "up to 9"},
	} {
		t.Run(c.field, func(t *testing.T) {
			_, err := readVariety(t, c.field, c.text)
			if text := fmt.Sprint(err); !strings.HasPrefix(text, "BRIDGE_OWN_"+strings.ToUpper(c.field)+": ") ||
				!strings.Contains(text, c.cause) || strings.Contains(text, "hunter2") {
				t.Errorf("%q: want %q and no secret, got: %s", c.text, c.cause, text)
			}
		})
	}
}

func TestRequiredIsSpeltAsEnvconfigTakesIt(t *testing.T) {
	var (
		r   Reader
		own struct {
			A string `required:"True"`
			B string `required:"1"`
			C string `required:"false"`
		}
	)
	r.Read("BRIDGE_OWN", &own)
	r.Require(&own, "the sink own")
	const missing = ": it is missing, although the sink own needs it"
	if got, want := fmt.Sprint(r.Err()), "BRIDGE_OWN_A"+missing+"\nBRIDGE_OWN_B"+missing; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAUsersStructIsReadLikeOurs(t *testing.T) {
	type own struct {
		URL     string        `required:"true"`
		Key     Secret        `required:"true"`
		Wait    time.Duration `default:"5s"`
		Tries   int
		Rate    float64
		Limit   *int
		Headers map[string]string
	}
	set := func(v map[string]string) (got own, err error) {
		for name, value := range v {
			t.Setenv("BRIDGE_OWN_"+name, value)
		}
		var r Reader
		r.Read("BRIDGE_OWN", &got)
		r.Require(&got, "the sink own")
		return got, r.Err()
	}
	keyFile := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(keyFile, []byte("hunter2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := set(map[string]string{"URL": `"here" `, "KEY_FILE": keyFile, "WAIT": "", "TRIES": "010", "RATE": "1.5\r", "LIMIT": "7", "HEADERS": "a:b"})
	if key, _ := got.Key.Read(); err != nil || key != "hunter2" || *got.Limit != 7 {
		t.Fatalf("the key is %q (%v)", key, err)
	}
	got.Limit = nil
	if fmt.Sprint(got) != "{here [secret] 5s 10 1.5 <nil> map[a:b]}" {
		t.Errorf("got %v", got)
	}
	_, err = set(map[string]string{"URL": "", "KEY_FILE": "", "WAIT": "5", "TRIES": "many", "RATE": "http://ada:hunter2@host", "HEADERS": "token=hunter2"})
	for _, name := range []string{"URL", "KEY", "WAIT", "TRIES", "RATE", "HEADERS"} {
		if text := fmt.Sprint(err); !strings.Contains(text, "BRIDGE_OWN_"+name+": ") || strings.Contains(text, "hunter2") {
			t.Errorf("want %s and no secret in: %s", name, text)
		}
	}
}
