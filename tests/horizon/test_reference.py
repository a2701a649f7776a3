from playwright.sync_api import expect


def test_resource_types_are_filtered_and_shown(horizon):
    horizon.follow("Resource Types")
    expect(horizon.row("OS::Neutron::Net")).to_be_visible()
    horizon.page.locator(".table_search input[type=text]").fill("OS::Nova")
    with horizon.page.expect_navigation():
        horizon.page.get_by_role("button", name="Filter").click()
    expect(horizon.row("OS::Neutron::Net")).to_have_count(0)
    horizon.screenshot("types")

    horizon.follow("OS::Nova::Server")
    expect(horizon.page.locator(".tab-pane.active pre")).to_contain_text(["addresses:", "flavor:"])
    horizon.screenshot("type")


def test_template_versions_are_listed_with_their_functions(horizon):
    horizon.follow("Template Versions")
    expect(horizon.row("AWSTemplateFormatVersion.2010-09-09")).to_contain_text("CFN")
    horizon.screenshot("versions")

    horizon.follow("heat_template_version.2021-04-16")
    expect(horizon.row("get_attr")).to_be_visible()
    horizon.screenshot("functions")
