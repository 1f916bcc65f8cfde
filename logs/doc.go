// Package logs carries the apps' output from their pipes to files and
// followers, rotates the files, and reads them back.
//
// One worker serves every pipe in turn, a batch at a time. It looks at a
// pipe's bytes without taking them, notes in a journal what it is about to
// write, writes it, and only then takes the bytes. The keeper holds the pipes
// and the journal, so the next daemon can finish a batch that was cut short at
// any instant. An unfinished line waits in the pipe, where it is as safe and
// needs no buffer.
package logs
