package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

var errNotAggregated = errors.New("the server gave no aggregated discovery document")

// Discover learns what the server serves now. The cache is always revalidated by ETag, which takes
// one round trip: a stale list of kinds would hide objects from prune.
func (c *Client) Discover(ctx context.Context) (*Catalog, error) {
	var documents [2]apidiscoveryv2.APIGroupDiscoveryList
	var group errgroup.Group
	for i, path := range []string{"/api", "/apis"} {
		group.Go(func() (err error) {
			documents[i], err = c.aggregated(ctx, path)
			return err
		})
	}
	switch err := group.Wait(); {
	case errors.Is(err, errNotAggregated):
		return c.discoverByGroup(ctx)
	case err != nil:
		return nil, c.Explain(err)
	}
	catalog := &Catalog{}
	for _, document := range documents {
		groups, resources, failed := discovery.SplitGroupsAndResources(document)
		for _, group := range groups.Groups {
			for _, version := range group.Versions {
				if list := resources[schema.GroupVersion{Group: group.Name, Version: version.Version}]; list != nil {
					catalog.add(list)
				}
			}
		}
		catalog.noteUnavailable(failed)
	}
	return catalog, nil
}

// discoverByGroup serves clusters older than 1.30, with a request per API group.
func (c *Client) discoverByGroup(ctx context.Context) (*Catalog, error) {
	_, lists, err := c.discovery.ServerGroupsAndResourcesWithContext(Impatient(ctx))
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, c.Explain(err)
	}
	catalog := &Catalog{}
	for _, list := range lists {
		catalog.add(list)
	}
	catalog.noteUnavailable(failed)
	return catalog, nil
}

func (c *Catalog) noteUnavailable(failed map[schema.GroupVersion]error) {
	for version := range failed {
		c.Unavailable = append(c.Unavailable, version.Group)
	}
	slices.Sort(c.Unavailable)
	c.Unavailable = slices.Compact(c.Unavailable)
}

type cachedDocument struct {
	ETag     string                               `json:"etag"`
	Document apidiscoveryv2.APIGroupDiscoveryList `json:"document"`
}

func (c *Client) aggregated(ctx context.Context, path string) (apidiscoveryv2.APIGroupDiscoveryList, error) {
	var cached, fresh cachedDocument
	url := c.rest.Get().AbsPath(path).URL().String()
	file := filepath.Join(c.cacheDir, "kdeploy", fmt.Sprintf("%x.json", sha256.Sum256([]byte(url))))
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return fresh.Document, err
	}
	req.Header.Set("Accept", discovery.AcceptV2+","+discovery.AcceptV1)
	if text, err := os.ReadFile(file); err == nil && c.cacheDir != "" && json.Unmarshal(text, &cached) == nil {
		req.Header.Set("If-None-Match", cached.ETag)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return fresh.Document, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode == http.StatusNotModified {
		return cached.Document, nil
	}
	// An error status lands here too: discovery by group then reports it in the server's words.
	body, err := io.ReadAll(resp.Body)
	var kind metav1.TypeMeta
	if err != nil || json.Unmarshal(body, &kind) != nil || kind.Kind != "APIGroupDiscoveryList" || json.Unmarshal(body, &fresh.Document) != nil {
		return fresh.Document, errNotAggregated
	}
	if fresh.ETag = resp.Header.Get("ETag"); fresh.ETag != "" && c.cacheDir != "" {
		fresh.save(file)
	}
	return fresh.Document, nil
}

// save does its best: a cache that is missing or torn only costs a download.
func (d cachedDocument) save(file string) {
	text, err := json.Marshal(d)
	if err != nil || os.MkdirAll(filepath.Dir(file), 0o750) != nil {
		return
	}
	temporary, err := os.CreateTemp(filepath.Dir(file), "partial-")
	if err != nil {
		return
	}
	_, err = temporary.Write(text)
	if errors.Join(err, temporary.Close()) != nil || os.Rename(temporary.Name(), file) != nil {
		_ = os.Remove(temporary.Name())
	}
}
