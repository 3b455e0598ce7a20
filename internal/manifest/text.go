package manifest

import (
	"bytes"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kdeploy/kdeploy/internal/problem"
)

// MaxBytes limits all input together, and all rendered text together.
const MaxBytes = 64 << 20

// ReadText reads at most limit bytes as ToUTF8 does, and refuses more.
func ReadText(reader io.Reader, limit int) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(reader, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > limit {
		return nil, ErrTooLarge
	}
	return ToUTF8(raw)
}

// ErrTooLarge says that MaxBytes has been passed.
var ErrTooLarge = problem.Problem{
	Cause:  "the input is larger than the limit of 64 MiB",
	Remedy: "pass only manifests, or split them into several stacks",
}

// ToUTF8 decodes text as its byte order mark says, and drops the mark. Its error is a problem with a line.
func ToUTF8(raw []byte) ([]byte, error) {
	text := raw
	if len(raw) > 0 && raw[0] >= utf8.RuneSelf {
		var err error
		if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), raw); err != nil {
			return nil, fmt.Errorf("cannot decode the text: %w", err)
		}
	}
	isText := func(text []byte) bool { return utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 }
	if isText(text) {
		return text, nil
	}
	number := 1
	for line := range bytes.Lines(text) {
		if !isText(line) {
			break
		}
		number++
	}
	return nil, problem.Problem{Line: number, Cause: "the text is not UTF-8", Remedy: "save the file as UTF-8"}
}
