"""What each template version may contain."""

from functools import cached_property

from calor.classes import dataclass

HOT = "heat_template_version"
AWS = "AWSTemplateFormatVersion"
HEAT_CFN = "HeatTemplateFormatVersion"
VERSION_KEYS = (HOT, AWS, HEAT_CFN)

_CFN_COMMON = "Fn::Base64 Fn::GetAZs Fn::Join Fn::MemberListToMap Fn::Replace Fn::ResourceFacade Fn::Split Ref"

# date: (code name, functions added, functions removed, condition functions added)
_HOT_HISTORY = {
    "2013-05-23": ("", f"{_CFN_COMMON} Fn::Select get_attr get_file get_param get_resource list_join "
                       "resource_facade str_replace", "", ""),
    "2014-10-16": ("", "", _CFN_COMMON, ""),
    "2015-04-30": ("", "digest repeat", "", ""),
    "2015-10-15": ("", "str_split", "Fn::Select", ""),
    "2016-04-08": ("", "map_merge", "", ""),
    "2016-10-14": ("newton", "if map_replace yaql", "", "and equals get_param not or"),
    "2017-02-24": ("ocata", "filter str_replace_strict", "", ""),
    "2017-09-01": ("pike", "contains list_concat list_concat_unique make_url str_replace_vstrict", "", "contains yaql"),
    "2018-03-02": ("queens", "", "", ""),
    "2018-08-31": ("rocky", "", "", ""),
    "2021-04-16": ("wallaby", "", "", ""),
}  # fmt: skip


@dataclass(frozen=True)
class Version:
    key: str
    date: str
    functions: frozenset[str]
    condition_functions: frozenset[str] = frozenset()
    removed_functions: frozenset[str] = frozenset()
    alias: str = ""

    @property
    def is_hot(self) -> bool:
        return self.key == HOT

    def since(self, hot_date: str) -> bool:
        return self.is_hot and self.date >= hot_date

    def keyword(self, word: str) -> str:
        """A HOT keyword as this format writes it: `depends_on` or `DependsOn`."""
        return word if self.is_hot else word.title().replace("_", "")

    @cached_property
    def sections(self) -> frozenset[str]:
        words = ["description", "parameters", "resources", "outputs"]
        words += ["parameter_groups" if self.is_hot else "mappings"]
        words += ["conditions"] if self.condition_functions else []
        return frozenset([*map(self.keyword, words), *([HOT] if self.is_hot else [AWS, HEAT_CFN])])

    @cached_property
    def resource_keys(self) -> frozenset[str]:
        words = ["type", "properties", "metadata", "depends_on", "deletion_policy", "update_policy", "description"]
        words += ["condition"] if self.condition_functions else []
        words += ["external_id"] if self.since("2016-10-14") else []
        return frozenset(map(self.keyword, words))

    @cached_property
    def deletion_policies(self) -> frozenset[str]:
        policies = ["Delete", "Retain", "Snapshot"]
        return frozenset(policies + [policy.lower() for policy in policies if self.since("2016-10-14")])


def _all_versions() -> dict[tuple[str, str], Version]:
    cfn = frozenset(f"{_CFN_COMMON} Fn::Select Fn::FindInMap Fn::GetAtt".split())
    conditions = frozenset(["Fn::And", "Fn::Equals", "Fn::FindInMap", "Fn::Not", "Fn::Or", "Ref"])
    versions = [Version(AWS, "2010-09-09", cfn | {"Fn::If"}, conditions), Version(HEAT_CFN, "2012-12-12", cfn)]
    functions = conditions = removed = frozenset[str]()
    for date, (alias, added, dropped, added_conditions) in _HOT_HISTORY.items():
        removed |= frozenset(dropped.split())
        functions = (functions | frozenset(added.split())) - removed
        conditions |= frozenset(added_conditions.split())
        versions.append(Version(HOT, date, functions, conditions, removed, alias))
    return {(version.key, name): version for version in versions for name in (version.date, version.alias) if name}


VERSIONS = _all_versions()
NEWEST = VERSIONS[HOT, max(_HOT_HISTORY)]


def first_with(function: str) -> Version | None:
    """The oldest HOT version that has a function."""
    return next((v for v in VERSIONS.values() if v.is_hot and function in v.functions), None)


def may_be_template(text: str) -> bool:
    return any(key in text for key in VERSION_KEYS)
