# Every stack says who owns it and what it is for, as in `--tags owner=ana,env=prod`.
package required_tags

required := {"owner", "env"}

deny contains msg if {
	input.action != "delete"
	some key in required
	not has_tag(key)
	msg := sprintf("The stack needs a tag %s=VALUE", [key])
}

has_tag(key) if {
	some tag in input.tags
	regex.match(sprintf(`^%s=.`, [key]), tag)
}
