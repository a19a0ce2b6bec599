package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// A rebuilder is a worker that takes POST /rebuild.
type rebuilder interface {
	Worker
	RequestRebuild() error
	ConfirmRebuild(context.Context) error
}

// confirmTimeout is how long POST /rebuild waits for the checkpoints to hold its request.
const confirmTimeout = 2 * time.Second

// A rebuildRequest is one that was made of a pipeline.
type rebuildRequest struct {
	pipeline rebuilder
	refusal  error
}

// confirm returns why the pipeline will not rebuild, or nil.
func (r rebuildRequest) confirm(ctx context.Context) error {
	if r.refusal != nil {
		return r.refusal
	}
	err := r.pipeline.ConfirmRebuild(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil // a busy sink stores the request when it gets to it
	}
	return err
}

func (b Bridge) serveRebuild(w http.ResponseWriter, r *http.Request) {
	if !b.admits(w, r) {
		return
	}

	// All are asked before any is waited for, so that a slow one holds up no other.
	var requests []rebuildRequest
	for _, worker := range b.Workers {
		if pipeline, ok := worker.(rebuilder); ok {
			refusal := pipeline.RequestRebuild()
			requests = append(requests, rebuildRequest{pipeline: pipeline, refusal: refusal})
		}
	}

	ctx, cancel := context.WithTimeout(r.Context(), confirmTimeout)
	defer cancel()
	code := http.StatusConflict
	var outcomes []string
	for _, request := range requests {
		if err := request.confirm(ctx); err != nil {
			outcomes = append(outcomes, err.Error())
			continue
		}
		code = http.StatusAccepted
		outcomes = append(outcomes, fmt.Sprintf("sink %s will rebuild", request.pipeline.Status().Name))
	}
	reply(w, code, outcomes...)
}
