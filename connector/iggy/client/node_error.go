package client

// A NodeError is the failure of a read from one node.
type NodeError struct {
	URL string
	Err error
}

func (e *NodeError) Error() string { return "iggy " + e.URL + ": " + e.Err.Error() }

func (e *NodeError) Unwrap() error { return e.Err }
