// Fails about half of the time. Usage: chance-go map|rand
package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"runtime"
	"time"
)

// Each thread has its own random numbers, so main stays on the first.
func init() {
	runtime.LockOSThread()
}

func mapOrder() bool {
	var keys []int
	for key := range map[int]bool{0: true, 1: true, 2: true, 3: true, 4: true, 5: true, 6: true, 7: true} {
		keys = append(keys, key)
	}
	fmt.Println(keys)
	return keys[0] < 4
}

func token() bool {
	bytes := make([]byte, 16)
	rand.Read(bytes)
	fmt.Printf("%x\n", bytes)
	time.Sleep(5 * time.Millisecond)
	return bytes[0] < 128
}

func main() {
	if !map[string]func() bool{"map": mapOrder, "rand": token}[os.Args[1]]() {
		os.Exit(1)
	}
}
