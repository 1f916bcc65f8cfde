// Package pb is the daemon's gRPC API, generated from pmgo.proto.
package pb

// Generating needs buf on PATH.
//go:generate buf generate
