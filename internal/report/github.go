package report

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/kdeploy/kdeploy/internal/result"
)

var (
	escapeMessage  = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	escapeProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// AnnotateForGitHub has GitHub Actions show each problem at its file and line.
// It places files relative to workspace, the root of the checkout.
func (r *Reporter) AnnotateForGitHub(res *result.Result, workspace string) {
	for _, p := range res.Errors {
		if p.File == "" {
			continue
		}
		file := p.File
		if absolute, err := filepath.Abs(file); err == nil && workspace != "" {
			if relative, err := filepath.Rel(workspace, absolute); err == nil && filepath.IsLocal(relative) {
				file = relative
			}
		}
		place := "file=" + escapeProperty.Replace(filepath.ToSlash(file))
		if p.Line > 0 {
			place += fmt.Sprintf(",line=%d", p.Line)
		}
		p.File = ""
		r.Err.printRaw(fmt.Sprintf("::error %s::%s\n", place, commandInside.Replace(escapeMessage.Replace(p.Error()))))
	}
}
