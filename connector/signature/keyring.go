package signature

import (
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// rereadInterval is how long a [Keyring] may sign or accept events by what its files held before.
const rereadInterval = 100 * time.Millisecond

// A Keyring holds a running bridge's keys, and follows their files. While a file is missing, half
// written or wrong, its last keys stay in use. It is safe for concurrent use.
//
// It trusts the listed keys, and every key that it has had to sign with.
type Keyring struct {
	mu               sync.Mutex
	signing, listing keyFile
	readAt           time.Time

	key *Key
	// own has the public halves of key and of those before it. trusted joins them with the listed ones.
	own, listed, trusted *Keys
}

// NewKeyring takes functions that read the PEM of the private key and of the trusted public
// ones. Either may return "" for none, but only a keyring with a private key can sign.
func NewKeyring(readKey, readTrusted func() (string, error)) (*Keyring, error) {
	r := &Keyring{trusted: new(Keys)}
	r.signing = keyFile{holds: "the signing key", read: readKey, take: r.takeKey}
	r.listing = keyFile{holds: "the trusted keys", read: readTrusted, take: r.takeListed}
	_, keyErr := r.signing.load()
	_, listErr := r.listing.load()
	return r, errors.Join(keyErr, listErr)
}

func (r *Keyring) takeKey(text string) error {
	key, err := ParseKey(text)
	if err != nil {
		return err
	}
	r.key = key
	r.own = join(key.Public(), r.own)
	r.trusted = join(r.own, r.listed)
	return nil
}

func (r *Keyring) takeListed(text string) error {
	listed, err := ParseKeys(text)
	if err != nil {
		return err
	}
	r.listed = listed
	r.trusted = join(r.own, r.listed)
	return nil
}

// current returns the keys as the files had them at most maxAge ago.
func (r *Keyring) current(maxAge time.Duration) (key *Key, trusted *Keys) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.readAt) >= maxAge {
		r.readAt = time.Now()
		r.signing.reload()
		r.listing.reload()
	}
	return r.key, r.trusted
}

// CanSign reports whether r has a private key.
func (r *Keyring) CanSign() bool {
	key, _ := r.current(rereadInterval)
	return key != nil
}

// Sign is [Key.Sign] with the present key.
func (r *Keyring) Sign(event []byte) []byte {
	key, _ := r.current(rereadInterval)
	return key.Sign(event)
}

// Check is [Keys.Check] with all the keys that r trusts.
func (r *Keyring) Check(event []byte) error {
	unsigned, text := split(event)
	return r.check(unsigned, text)
}

func (r *Keyring) check(message, text []byte) error {
	_, trusted := r.current(rereadInterval)
	err := trusted.check(message, text)
	if !errors.Is(err, ErrUntrusted) {
		return err
	}
	// Another bridge may have been quicker to take up a new key.
	if _, newest := r.current(0); newest != trusted {
		return newest.check(message, text)
	}
	return err
}

// SignCheckpoint returns the signature for the header of a checkpoint. It holds only
// in the same place, such as a topic, so that a copy in another is not trusted.
func (r *Keyring) SignCheckpoint(place string, checkpoint []byte) string {
	key, _ := r.current(0) // a bridge may be stopped just after its key was replaced, and the next knows only the new one
	return string(key.appendSignature(nil, checkpointMessage(place, checkpoint)))
}

// CheckCheckpoint is like [Keyring.Check], for what [Keyring.SignCheckpoint] returned.
func (r *Keyring) CheckCheckpoint(place string, checkpoint []byte, signature string) error {
	if signature == "" {
		return ErrUnsigned
	}
	return r.check(checkpointMessage(place, checkpoint), []byte(signature))
}

// checkpointMessage begins as no event does, so that neither kind of signature can pass for the other.
func checkpointMessage(place string, checkpoint []byte) []byte {
	return slices.Concat([]byte("iggybridge checkpoint\x00"+place+"\x00"), checkpoint)
}

// A keyFile passes a file's text on whenever that has changed.
type keyFile struct {
	// holds names its content in the log.
	holds string
	read  func() (string, error)
	take  func(text string) error

	// taken is the last text that was good, and failing means that the file has been bad since.
	taken   string
	failing bool
}

func (f *keyFile) load() (changed bool, err error) {
	text, err := f.read()
	if err != nil || text == f.taken {
		return false, err
	}
	if err := f.take(text); err != nil {
		return false, err
	}
	f.taken = text
	return true, nil
}

func (f *keyFile) reload() {
	changed, err := f.load()
	if err != nil && !f.failing {
		slog.Warn("going on with "+f.holds+" from before, since the file is of no use now", "error", err)
	}
	if changed {
		slog.Info("took up " + f.holds + " from the changed file")
	}
	f.failing = err != nil
}
