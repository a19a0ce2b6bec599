package route

import (
	"context"
	"strings"

	"iggybridge/connector"
	"iggybridge/connector/entity"
	"iggybridge/connector/event"
	"iggybridge/connector/iggy"
	"iggybridge/connector/internal/delivery"
)

// Skip passes over the oldest event of a route that is held, and returns its id. Consumers get
// a gap in its place, unless it is a notice. It is safe to call at any time.
func (r *Route) Skip(ctx context.Context) (id string, err error) { return r.holder.Skip(ctx) }

// InPlaceOf implements [delivery.Skipper].
func (p *producer) InPlaceOf(skipped connector.Message) (connector.Message, bool) {
	e, err := event.Decode(skipped.Body)
	if err != nil || e.Kind() != event.KindEntity {
		// Lines show no numbers. To renumber them would repeat those of a snapshot, with the one that was skipped.
		return connector.Message{}, p.cfg.Digest
	}
	group, _, _ := strings.Cut(strings.TrimPrefix(e.Type, event.EntityPrefix), ".")
	notice := entity.Event{Gap: entity.NewSkip(e.ID, e.Subject, iggy.GroupNamed(group))}
	envelope := notice.Envelope(nil)
	e.ID += "-skipped"
	e.Type = envelope.Type
	e.Subject = ""
	e.Data = envelope.Data
	return delivery.MessageOf(&e), true
}
