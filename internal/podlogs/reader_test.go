package podlogs

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
)

func TestReadLinesNeverEmitsPartOfALine(t *testing.T) {
	long := strings.Repeat("x", 10_000)
	for _, c := range []struct {
		body io.Reader
		want []string
	}{
		{strings.NewReader("a\r\n\n\xff\n" + long + "\nlast"), []string{"a", "", "\xff", long, "last"}},
		{strings.NewReader(strings.Repeat("x", 2*maxLineBytes) + "\nb\n"), []string{omittedLine, "b"}},
		{io.MultiReader(strings.NewReader("a\nhalf a sec"), iotest.ErrReader(errors.New("cut"))), []string{"a"}},
		{strings.NewReader(removedLogPrefix + "containerd://1"), nil},
	} {
		var got []string
		_ = readLines(c.body, func(line string) { got = append(got, line) })
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Error(diff)
		}
	}
}
