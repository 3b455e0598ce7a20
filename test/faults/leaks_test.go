package faults_test

import (
	"encoding/hex"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kdeploy/kdeploy/test/support/harness"
)

// The Secret values that no output may show. Escaping changes the middle of the first, so its ends are looked for too.
const (
	secretValue   = `Xq7zTweety<&>"/+Jv9kWarble`
	plainSecret   = "Zk4vSylvesterMw8" // for where YAML or a shell would need quoting
	numericSecret = "8675309123456"
	shortSecret   = "qZ7x"
)

// encodings are the forms in which a value could leak.
func encodings(values ...string) (texts []string) {
	for _, value := range values {
		texts = append(texts, value, url.QueryEscape(value), hex.EncodeToString([]byte(value)),
			strings.Trim(fmt.Sprintf("%d", []byte(value)), "[]"), strings.TrimRight(harness.Base64(value), "="))
		for offset := 0; offset < 3 && len(value) > 8; offset++ {
			inside := value[offset:] // as it looks within a longer base64 text
			texts = append(texts, harness.Base64(inside[:len(inside)/3*3]))
		}
	}
	return texts
}

// mode is a way to report. Between them, the modes use every output and level.
type mode struct {
	args, env []string
}

var modes = []mode{
	{args: []string{"--verbose", "--summary", "summary.md"}, env: []string{"GITHUB_ACTIONS=true"}},
	{args: []string{"--output", "json", "--summary", "summary.md"}, env: []string{"DEBUG=1", "STATSD_ENV=development"}},
	{env: []string{"LEVEL=error"}},
	{},
}

// leakDetector runs kdeploy, and fails the test if a Secret value leaks.
type leakDetector struct {
	*harness.H
	t         *testing.T
	mode      mode
	encodings []string
	metrics   net.PacketConn
}

// inEachMode runs a scenario in a namespace of its own for each mode. The quiet modes print a
// part of what the others do, so outside a soak they are left to the scenarios that ask for them.
func inEachMode(t *testing.T, quietToo bool, scenario func(c *leakDetector)) {
	t.Parallel()
	for i, mode := range modes {
		if len(mode.args) == 0 && !quietToo && !isSoakRun() {
			continue
		}
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			h := harness.New(t)
			metrics, err := net.ListenPacket("udp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = metrics.Close() })
			scenario(&leakDetector{
				H: h.WithEnv(mode.env...).WithEnv("STATSD_ADDR=" + metrics.LocalAddr().String()), t: t, mode: mode, metrics: metrics,
				encodings: encodings(secretValue, secretValue[:10], secretValue[len(secretValue)-10:], plainSecret, numericSecret, shortSecret),
			})
		})
	}
}

// run runs a command with the mode's flags, wants an exit code, and searches all that it left behind.
func (c *leakDetector) run(code int, command string, args ...string) *harness.Output {
	c.t.Helper()
	words := slices.Concat([]string{command}, args)
	if command != "render" { // it has one output
		words = append(words, c.mode.args...)
	}
	before := c.files()
	out := c.Kdeploy(words...)
	places := map[string]string{"stdout": out.Stdout, "stderr": out.Stderr, "the metrics": c.sentMetrics()}
	if command == "deploy" && out.Code == 0 && !strings.Contains(places["the metrics"]+out.Stderr, "Krane.") {
		c.t.Errorf("there were no metrics to search\n%s", out)
	}
	for path, content := range c.files() {
		if before[path] != content {
			places[path] = content
		}
	}
	for place, content := range places {
		if i := slices.IndexFunc(c.encodings, func(encoding string) bool { return strings.Contains(content, encoding) }); i >= 0 {
			line := slices.IndexFunc(strings.Split(content, "\n"), func(line string) bool { return strings.Contains(line, c.encodings[i]) })
			c.t.Errorf("kdeploy %s leaked %q in %s:\n%s", strings.Join(words, " "), c.encodings[i], place, strings.Split(content, "\n")[line])
		}
	}
	return out.Exits(code)
}

// files reads the working folder and HOME, which is TMPDIR too.
func (c *leakDetector) files() map[string]string {
	c.t.Helper()
	contents := map[string]string{}
	for _, root := range []string{c.Dir, c.Home} {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(path)
			contents[path] = string(content)
			return err
		})
		if err != nil {
			c.t.Fatal(err)
		}
	}
	return contents
}

// sentMetrics reads the packets that have come, up to one that it sends to mark their end.
func (c *leakDetector) sentMetrics() string {
	c.t.Helper()
	const end = "end"
	var packets strings.Builder
	buffer := make([]byte, 64<<10)
	_, err := c.metrics.WriteTo([]byte(end), c.metrics.LocalAddr())
	for err == nil {
		var size int
		if size, _, err = c.metrics.ReadFrom(buffer); string(buffer[:size]) == end {
			return packets.String()
		}
		packets.Write(buffer[:size])
	}
	c.t.Fatal(err)
	return ""
}
