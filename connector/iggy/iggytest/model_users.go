package iggytest

import (
	"fmt"
	"slices"
)

func (m *model) createUser(id uint32, name string, p permissions, opts options) {
	m.lastUserAt = max(m.lastUserAt+1, m.op.timestamp)
	m.setUser("user_created", user{
		userRef:     userRef{id, m.lastUserAt},
		name:        name,
		active:      true,
		permissions: p,
		options:     opts,
		password:    Password,
		passwordOp:  m.log.head,
	})
}

func (m *model) updateUser(u user) {
	m.setUser("user_updated", u)
	if !u.active {
		for _, t := range ownedBy[accessToken](m, u.key()) {
			m.deleteToken(t, "deleted")
		}
	}
}

func (m *model) changePassword(u user, password string) {
	u.password = password
	u.passwordOp = m.log.head
	m.store(u)
	m.record(u, "user_password_changed", u.label())
}

func (m *model) setUser(kind string, u user) {
	m.store(u)
	m.record(u, kind, u.fields())
}

func (m *model) deleteUser(u user) {
	m.drop(u, tokens)
	m.record(u, "user_deleted", u.label())
	for _, s := range m.sessionsOf(u.userRef) {
		m.closeSession(s, "revoked")
	}
}

func (m *model) setPermissions(u user, p permissions, reason string) {
	u.permissions = p
	m.store(u)
	m.record(u, "user_permissions_updated", fmt.Sprintf(`%s,"permissions":%s,"reason":"%s"`, u.label(), p, reason))
}

// pruneGrants withdraws every user's rights on a deleted stream or topic.
func (m *model) pruneGrants(deleted key) {
	for _, u := range ownedBy[user](m, root) {
		if _, granted := u.permissions[deleted]; granted {
			m.setPermissions(u, u.permissions.without(deleted), "resource_deleted")
		}
	}
}

func (m *model) createToken(t accessToken) {
	m.store(t)
	m.record(t, "personal_access_token_created", t.fields())
}

func (m *model) deleteToken(t accessToken, reason string) {
	m.drop(t)
	m.record(t, "personal_access_token_deleted", t.label()+`,"reason":`+quote(reason))
}

func (m *model) sessionsOf(u userRef) []session {
	return slices.DeleteFunc(ownedBy[session](m, root), func(s session) bool { return s.user != u })
}

func (m *model) registerSession(u userRef, client uint128) session {
	s := session{u, client, m.log.head}
	m.store(s)
	m.record(s, "session_registered", s.fields())
	return s
}

func (m *model) closeSession(s session, reason string) {
	for _, mem := range ownedBy[member](m, root) {
		if mem.client == s.client {
			m.leave(mem, "session_ended")
		}
	}
	m.drop(s)
	m.record(s, "session_closed", s.fields()+`,"reason":`+quote(reason))
}
