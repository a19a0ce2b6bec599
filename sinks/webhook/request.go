package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	// maxAnswer is how much of a body is read, which lets the connection be used again.
	maxAnswer = 64 << 10
	// bodyTimeout is short, since a body that matters comes with its status.
	bodyTimeout = time.Second
)

// send makes one request, and returns a [*refusalError] for an answer that does not acknowledge.
// It goes to the transport directly, since a client would put the URL into its errors, and look at redirects.
func (s *Sink) send(ctx context.Context, p post) (answer, error) {
	timedOut := fmt.Errorf("no answer within %s (%sTIMEOUT)", s.cfg.Timeout, s.cfg.SettingPrefix)
	ctx, cancel := context.WithTimeoutCause(ctx, s.cfg.Timeout, timedOut)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.target.url.String(), bytes.NewReader(p.body))
	if err != nil {
		return answer{}, errors.New("its URL is not valid")
	}
	request.Header = s.target.header(p, time.Now())
	response, err := s.transport.RoundTrip(request)
	if err != nil && ctx.Err() != nil {
		return answer{}, context.Cause(ctx)
	}
	if err != nil {
		return answer{}, s.explainConnection(request, err)
	}
	defer response.Body.Close()

	giveUp := time.AfterFunc(bodyTimeout, cancel)
	defer giveUp.Stop()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	got := s.readAnswer(request, response, body)
	if !got.acknowledges() {
		return got, &refusalError{answer: got, cure: s.cfg.cure(got.meaning)}
	}
	return got, nil
}

func (t *target) header(p post, now time.Time) http.Header {
	timestamp := strconv.FormatInt(now.Unix(), 10)
	header := http.Header{
		"Content-Type":      {p.contentType},
		"User-Agent":        {"iggybridge"},
		"Webhook-Id":        {p.id},
		"Webhook-Timestamp": {timestamp},
		// This is not sent. It lets net/http try again if the receiver has just closed an idle connection.
		"Idempotency-Key": nil,
	}
	maps.Copy(header, t.headers)
	if t.authorization != "" {
		header.Set("Authorization", t.authorization)
	}
	if len(t.keys) > 0 {
		header.Set("Webhook-Signature", t.sign(p, timestamp))
	}
	return header
}

// sign returns a signature for each key, as Standard Webhooks defines them.
func (t *target) sign(p post, timestamp string) string {
	var signatures []string
	for _, key := range t.keys {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(p.id + "." + timestamp + "."))
		mac.Write(p.body)
		signatures = append(signatures, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	return strings.Join(signatures, " ")
}
