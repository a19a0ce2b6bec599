package iggy

import "errors"

// ErrRefused matches the errors of a source that waiting will not cure: wrong
// credentials, a deactivated user, a missing permission, or a server without
// the change log. With several nodes, an error matches only if every node refuses.
var ErrRefused = errors.New("refused by Iggy")

// ErrUndecided means that a node has lost the cursor's history while another,
// which may still have it, is down or behind. Ask again: within 15 s of the
// first such answer the source believes it.
var ErrUndecided = errors.New("waiting for the other nodes before giving up the cursor")
