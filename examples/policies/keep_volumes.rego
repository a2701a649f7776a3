# An update may not destroy a volume. `calor down` still can.
package keep_volumes

deny contains {"msg": "An update must not destroy a volume", "address": resource.address} if {
	input.action != "delete"
	some resource in input.resources
	resource.type in {"OS::Cinder::Volume", "AWS::EC2::Volume"}
	resource.harm == "destroys data"

	# A change that is only possible is checked again if it becomes certain.
	resource.certain
}
