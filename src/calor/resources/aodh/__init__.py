"""Aodh's types. OS::Aodh::Alarm is not among them: Aodh has taken no such alarm since 2018."""
