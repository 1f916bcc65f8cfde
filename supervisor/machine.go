package supervisor

// state is where an instance is in its life.
//
//	stopped ─► booting ─► online ─► draining ─► signalled ─► killing ─► stopped
//	              ▲          │
//	           waiting ◄─────┴─► errored, stopped      when it ends by itself
type state uint8

const (
	stopped state = iota
	booting
	online
	draining
	signalled
	killing
	// waiting is the pause before a restart.
	waiting
	errored
	states
)

func (s state) running() bool  { return s == booting || s == online }
func (s state) stopping() bool { return s == draining || s == signalled || s == killing }

// input is something that an instance must react to.
type input uint8

const (
	askedToStart input = iota
	askedToStop
	becameReady
	drained
	// timeUp is the instance's one timer; each state that needs it sets it.
	timeUp
	// The process tree is gone, and the restart policy says what follows.
	endedToRestart
	endedToFinish
	endedToGiveUp
	inputs
)

// action is what an instance does on entering a state.
type action uint8

const (
	nothing action = iota
	spawn
	respawn
	announce
	drain
	hurry
	signal
	kill
	pause
	finish
	giveUp
)

// transition decides every pair of state and input.
func transition(s state, in input) (state, action) {
	ended := in == endedToRestart || in == endedToFinish || in == endedToGiveUp
	switch {
	case in == askedToStart && (s == stopped || s == errored || s == waiting):
		return booting, spawn
	case in == timeUp && s == waiting:
		return booting, respawn
	case in == becameReady && s == booting:
		return online, announce

	case in == endedToRestart && s.running():
		return waiting, pause
	case in == endedToFinish && s.running():
		return stopped, finish
	case in == endedToGiveUp && s.running():
		return errored, giveUp

	case in == askedToStop && (s == waiting || s == errored):
		return stopped, nothing
	case in == askedToStop && s.running():
		return draining, drain
	case in == askedToStop && (s == draining || s == signalled):
		return s, hurry
	case (in == drained || in == timeUp) && s == draining:
		return signalled, signal
	case in == timeUp && s == signalled:
		return killing, kill
	case ended && s.stopping():
		return stopped, nothing
	}
	return s, nothing
}
