# No security group may let the whole internet reach port 22.
package no_ssh_from_anywhere

deny contains {"msg": msg, "address": resource.address, "path": rule.path} if {
	some resource in input.resources
	some rule in resource.security_rules

	rule.direction == "ingress"
	rule.protocol in {"tcp", "any"}
	reaches_ssh(rule)
	is_from_anywhere(rule)

	msg := sprintf("SSH must not be open to the world: %s", [rule.text])
}

# A rule without ports covers them all.
reaches_ssh(rule) if rule.port_range_min == null

# A port that is not known yet is a text. calor asks again once it is a number.
reaches_ssh(rule) if {
	is_number(rule.port_range_min)
	rule.port_range_min <= 22
	is_at_least(rule.port_range_max, 22)
}

is_at_least(null, _)

is_at_least(port, least) if {
	is_number(port)
	port >= least
}

is_from_anywhere(rule) if {
	rule.remote_group_id == null
	rule.remote_ip_prefix == null
}

# 0.0.0.0/1 and 128.0.0.0/1 together are as open as 0.0.0.0/0, so refuse all that is wider than a private range.
is_from_anywhere(rule) if {
	is_string(rule.remote_ip_prefix)
	regex.match(`/0*[0-7]$`, rule.remote_ip_prefix)
	rule.remote_ip_prefix != "fc00::/7"
}
