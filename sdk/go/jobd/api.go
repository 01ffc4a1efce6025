package jobd

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// APIError is a refusal by jobd's API.
type APIError struct {
	Status  int    `json:"-"`
	Code    string `json:"code"` // such as "invalid" or "redis_full"; empty if the answer was not jobd's
	Message string `json:"error"`
}

func (e *APIError) Error() string {
	return fmt.Sprintf("the API answered %d: %s", e.Status, e.Message)
}

// NewAPIClient returns a client that enqueues through the API of the jobd at url, such as "http://127.0.0.1:7480".
// The API checks each job before it stores it. If httpClient is nil, a request has a minute and follows no redirect.
func NewAPIClient(url, token string, httpClient *http.Client) *Client {
	if httpClient == nil {
		httpClient = &http.Client{
			Transport:     transport(),
			Timeout:       time.Minute,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
	}
	return &Client{api{strings.TrimRight(url, "/"), token, httpClient}.store}
}

// transport is Go's default, which keeps only two idle connections to a host and so would have most concurrent enqueues dial.
var transport = sync.OnceValue(func() http.RoundTripper {
	standard, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		return nil // The program has chosen its own default.
	}
	own := standard.Clone()
	own.MaxIdleConnsPerHost = max(own.MaxIdleConnsPerHost, own.MaxIdleConns)
	return own
})

type api struct {
	url, token string
	client     *http.Client
}

// maxAnswer has room for the receipts of a full chunk with the longest ids.
const maxAnswer = 16 << 20

func (a api) store(ctx context.Context, queue string, entries []json.RawMessage) ([]Receipt, error) {
	var body []byte
	for _, entry := range entries {
		body = append(append(slices.Grow(body, len(entry)+2), ','), entry...)
	}
	body = append(body, ']')
	body[0] = '[' // There is always an entry.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.url+"/api/v1/queues/"+queue+"/jobs", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+a.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := a.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil {
		return nil, fmt.Errorf("the answer broke off, so the jobs may have been stored: %w", err)
	}

	var stored struct{ Jobs []Receipt }
	if response.StatusCode/100 == 2 && json.Unmarshal(answer, &stored) == nil && len(stored.Jobs) == len(entries) {
		return stored.Jobs, nil
	}
	refusal := &APIError{Status: response.StatusCode}
	if json.Unmarshal(answer, refusal) != nil || refusal.Message == "" {
		refusal.Message = fmt.Sprintf("%.200q, which is not an answer of jobd's: check the URL", answer)
	}
	return nil, refusal
}
