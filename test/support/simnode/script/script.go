// Package script is the language in which a pod tells the simulated node what its containers do.
// Shell turns the same script into a busybox command, so that a real node does it too.
package script

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// AnnotationPrefix and a container's name make the pod annotation that holds its script.
	AnnotationPrefix = "sim.kdeploy.test/"
	// ReleaseAnnotation on a pod ends Hold. Its capital keeps it apart from containers' names.
	ReleaseAnnotation = AnnotationPrefix + "Released"
)

// Verb is the first word of a step.
type Verb string

// The verbs.
const (
	Log                Verb = "log"                  // print Text as a line
	Count              Verb = "count"                // print the lines 1 to Number
	Sleep              Verb = "sleep"                // wait for Duration
	Hold               Verb = "hold"                 // wait for ReleaseAnnotation
	Unready            Verb = "unready"              // fail the readiness probe from here on
	Ready              Verb = "ready"                // pass it again
	Exit               Verb = "exit"                 // end with code Number
	CrashOnce          Verb = "crash-once"           // end with code 1 if this is the container's first run
	CrashUntilReleased Verb = "crash-until-released" // end with code 1 unless the pod has ReleaseAnnotation
	OOM                Verb = "oom"                  // be killed for using too much memory
	FailStart          Verb = "fail-start"           // have a command that does not exist
	FailPull           Verb = "fail-pull"            // have an image that cannot be pulled
	FailPullOnce       Verb = "fail-pull-once"       // get the image at the second try
)

// Step is one thing that a container does.
type Step struct {
	Verb     Verb
	Text     string
	Number   int
	Duration time.Duration
}

// Script is what a container does in each run. After the last step an init container exits
// with code 0, and any other keeps running.
type Script []Step

var (
	stepPattern      = regexp.MustCompile(`(?:"(?:\\.|[^"\\\n])*"|[^;\n])+`)
	referencePattern = regexp.MustCompile(`\$\{([A-Za-z_]\w*)\}`)
)

// Parse reads steps that are separated by semicolons or line breaks.
func Parse(source string) (Script, error) {
	var script Script
	for _, text := range stepPattern.FindAllString(source, -1) {
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		step, err := parseStep(text)
		if err != nil {
			return nil, fmt.Errorf("script step %q: %w", text, err)
		}
		script = append(script, step)
	}
	return script, nil
}

func parseStep(text string) (step Step, err error) {
	verb, argument, _ := strings.Cut(text, " ")
	step.Verb, argument = Verb(verb), strings.TrimSpace(argument)
	switch step.Verb {
	case Log:
		step.Text = argument
		if strings.HasPrefix(argument, `"`) {
			step.Text, err = strconv.Unquote(argument)
		}
	case Count:
		step.Number, err = strconv.Atoi(argument)
	case Exit:
		var code uint64
		code, err = strconv.ParseUint(argument, 10, 8)
		step.Number = int(code)
	case Sleep:
		step.Duration, err = time.ParseDuration(argument)
	case Hold, Unready, Ready, CrashOnce, CrashUntilReleased, OOM, FailStart, FailPull, FailPullOnce:
		if argument != "" {
			err = errors.New("it takes no argument")
		}
	default:
		err = errors.New("no such verb")
	}
	return step, err
}

// Has reports whether any step has the verb.
func (s Script) Has(verb Verb) bool {
	return slices.ContainsFunc(s, func(step Step) bool { return step.Verb == verb })
}

// Expand replaces each ${NAME} in a Log step's text.
func Expand(text string, value func(name string) string) string {
	return referencePattern.ReplaceAllStringFunc(text, func(reference string) string {
		return value(reference[2 : len(reference)-1])
	})
}
