package launch

import (
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

func (r *resolver) findUser() error {
	self := strconv.Itoa(os.Geteuid())
	account, err := lookupUser(r.spec.User, self)
	if err != nil {
		return err
	}
	r.Username = account.Username
	gid := account.Gid
	if r.spec.Group != "" {
		if gid, err = lookupGroup(r.spec.Group); err != nil {
			return err
		}
	}
	if account.Uid == self && (r.spec.Group == "" || gid == strconv.Itoa(os.Getegid())) {
		return nil
	}
	if self != "0" {
		return fmt.Errorf("only a daemon run by root can give an app another user or group, and this one runs as user %s; remove user and gid, or run pmgo as root", self)
	}
	if account.Uid != self {
		r.UserHome = account.HomeDir
	}
	r.Credential = &syscall.Credential{Uid: mustID(account.Uid), Gid: mustID(gid), Groups: []uint32{mustID(gid)}}
	groups, _ := account.GroupIds() // without /etc/group there are no others
	for _, group := range groups {
		if group != gid {
			r.Credential.Groups = append(r.Credential.Groups, mustID(group))
		}
	}
	return nil
}

// lookupUser takes a name or a number. As in a container, a number needs no account.
func lookupUser(name, self string) (*user.User, error) {
	if name == "" {
		if account, err := user.Current(); err == nil {
			return account, nil
		}
		name = self
	}
	if isID(name) {
		if account, err := user.LookupId(name); err == nil {
			return account, nil
		}
		return &user.User{Uid: name, Gid: name, Username: name, HomeDir: "/"}, nil
	}
	account, err := user.Lookup(name)
	if err != nil {
		return nil, fmt.Errorf("user %q does not exist; create it, or give its number", name)
	}
	return account, nil
}

func lookupGroup(name string) (gid string, err error) {
	if isID(name) {
		return name, nil
	}
	group, err := user.LookupGroup(name)
	if err != nil {
		return "", fmt.Errorf("group %q does not exist; create it, or give its number", name)
	}
	return group.Gid, nil
}

// isID leaves out the highest number, which tells the kernel to change nothing.
func isID(text string) bool {
	id, err := strconv.ParseUint(text, 10, 32)
	return err == nil && id != 1<<32-1
}

// mustID converts what isID or the user database has vouched for.
func mustID(text string) uint32 {
	id, _ := strconv.ParseUint(text, 10, 32)
	return uint32(id)
}
