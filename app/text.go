package app

import (
	"errors"
	"io"
	"os"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileSize bounds a config file or an env file.
const MaxFileSize = 10 << 20

// ReadText reads a file's text, without its byte-order mark.
func ReadText(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > MaxFileSize {
		return "", errors.New("it is over the limit of 10 MB")
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return string(data), err
}

// ReadFile is ReadText for a regular file. It never waits, as for a FIFO's
// writer, so the daemon may call it.
func ReadFile(path string) (string, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() && path != os.DevNull {
		return "", errors.New("it is not a regular file")
	}
	return ReadText(file)
}
