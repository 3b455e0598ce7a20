package isolate

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// The kubelet gives each container variables that are named after the namespace's Services, so they follow a new name.
var (
	// DB_PORT is one too, but far more often the application's own.
	serviceVariableSuffix = regexp.MustCompile(`^_(?:SERVICE_HOST|SERVICE_PORT(?:_\w+)?|PORT_\d+_(?:TCP|UDP|SCTP)(?:_PROTO|_PORT|_ADDR)?)$`)

	leadingVariable = regexp.MustCompile(`^\w+`)
	assignment      = regexp.MustCompile(`(?m)(?:^|[^\w{])([A-Z][A-Z0-9_]*)(?:=|: )`)
)

func variablePrefix(service string) string {
	return strings.ToUpper(strings.ReplaceAll(service, "-", "_"))
}

// ownVariables are the names to which the input may give a value itself: as a variable, a data key, or in a script.
func (iso *isolation) ownVariables() sets.Set[string] {
	names := sets.New[string]()
	for _, m := range iso.members {
		for _, container := range containersOf(m) {
			for _, name := range container.Strings("env[].name") {
				names.Insert(name.Value)
			}
		}
		for _, s := range settingsOf(m) {
			names.Insert(s.key)
			text, _ := s.text()
			for _, match := range assignment.FindAllStringSubmatch(text, -1) {
				names.Insert(match[1])
			}
		}
	}
	return names
}

// visitVariable handles $(DB_SERVICE_HOST), ${DB_SERVICE_HOST} and $DB_SERVICE_HOST.
func (s *scanner) visitVariable(w word) {
	before := w.before()
	if s.setting.notPods || !strings.HasSuffix(before, "$") && !strings.HasSuffix(before, "$(") && !strings.HasSuffix(before, "${") {
		return
	}
	name := leadingVariable.FindString(w.String())
	if s.services.ownVariables.Has(name) {
		return
	}
	// DB_SERVICE_PORT_80_TCP fits both "db" and "db-service". The longer is meant.
	var to *service
	for _, each := range s.services.inOrder {
		suffix, found := strings.CutPrefix(name, variablePrefix(each.name))
		if found && serviceVariableSuffix.MatchString(suffix) && (to == nil || len(each.name) > len(to.name)) {
			to = each
		}
	}
	if to != nil && to.aliased {
		s.reached = to
		s.replace(w.start, w.start+len(name), variablePrefix(to.newName)+name[len(to.name):])
	}
}
