//go:build !unix

package eventloop

import (
	"errors"
	"os"
)

// socketPair fails because a child cannot inherit further descriptors here.
func socketPair() (ours, theirs *os.File, err error) { return nil, nil, errors.ErrUnsupported }
