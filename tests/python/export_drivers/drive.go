// As drive.py, for the exported Go.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

func main() {
	var job struct {
		Urls        []string
		Calls       int
		Streams     bool
		Linger      float64
		CancelAfter float64 `json:"cancel_after"`
	}
	if err := json.Unmarshal([]byte(os.Args[1]), &job); err != nil {
		panic(err)
	}
	var attempts, succeeded atomic.Int64
	ctx, cancel := context.WithCancel(context.Background())
	defer time.AfterFunc(seconds(job.CancelAfter), cancel).Stop()
	// Call takes a second Send only if the policy falls back.
	arguments := []reflect.Value{reflect.ValueOf(ctx)}
	for _, url := range job.Urls {
		url := url
		arguments = append(arguments, reflect.ValueOf(Send(func(ctx context.Context) (*http.Response, error) {
			attempts.Add(1)
			prompt := fmt.Sprintf(`{"model": "m", "messages": [], "max_tokens": 100, "stream": %t}`, job.Streams)
			request, _ := http.NewRequestWithContext(ctx, "POST", url, strings.NewReader(prompt))
			return http.DefaultClient.Do(request)
		})))
	}
	var calls sync.WaitGroup
	started := time.Now()
	for call := 0; call < job.Calls; call++ {
		calls.Add(1)
		go func() {
			defer calls.Done()
			response := reflect.ValueOf(Call).Call(arguments)[0].Interface().(*http.Response)
			if response != nil && response.StatusCode == 200 {
				succeeded.Add(1)
			}
		}()
	}
	calls.Wait()
	elapsed := time.Since(started).Seconds()
	time.Sleep(seconds(job.Linger))
	fmt.Printf(`{"attempts": %d, "succeeded": %d, "seconds": %f}`, attempts.Load(), succeeded.Load(), elapsed)
}
