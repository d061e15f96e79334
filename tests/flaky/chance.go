// Fails now and then. Usage: chance-go map|rand|channel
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

// It needs a switch between two operations that do not wait.
func channel() bool {
	slots, done := make(chan int, 2), make(chan bool, 2)
	for i := 0; i < 2; i++ {
		go func() {
			if len(slots) == 0 {
				slots <- 1
			}
			done <- true
		}()
	}
	<-done
	<-done
	fmt.Println(len(slots))
	return len(slots) == 1
}

func main() {
	if !map[string]func() bool{"map": mapOrder, "rand": token, "channel": channel}[os.Args[1]]() {
		os.Exit(1)
	}
}
