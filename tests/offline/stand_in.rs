//! `bylaw dev` refuses a bad stand-in file before it starts anything.

use crate::packaging::Project;
use crate::shipped::repository;

#[test]
fn a_mistake_in_a_stand_in_file_is_told_with_its_place() {
    let rule = std::fs::read_to_string(repository("examples/network/rule.yaml")).unwrap();
    let good = "apiVersion: cloud.example.com/v1alpha1\nkind: VPC\ndelay: 2s\nstatus: {id: '{{ metadata.name }}'}\n";
    let own = "apiVersion: network.example.com/v1alpha1\nkind: Network\nstatus: {}";
    for (text, place, words) in [
        (good.replace("VPC", "VPc"), ":2:7", "did you mean `VPC`?"),
        (good.replace("v1alpha1", "v1"), ":2:7", "write `apiVersion: cloud.example.com/v1alpha1`"),
        (good.replace("2s", "2"), ":3:8", "is not a duration"),
        (good.replace("delay", "dealy"), ":3:1", "did you mean `delay`?"),
        (good.replace("metadata", "children"), ":4:18", "`children` is not known here"),
        (good.replace(" }}", ""), ":4:", "invalid template"),
        (good.replace("status: {id: '{{ metadata.name }}'}", "status: Ready"), ":4:9", "a map"),
        (good.replace("{id: '{{ metadata.name }}'}", "{status: {id: a}}"), ":4:10", "this is the status already"),
        (good.replace("status:", "#"), ":1:1", "has no `status`"),
        (format!("{good}---\n{good}"), ":7:7", "an earlier document has this kind"),
        (own.into(), ":2:7", "the rule `network` is the controller"),
        ("- kind: VPC".into(), ":1:1", "not a list"),
        ("kind: CustomResourceDefinition".into(), ":1:1", "give its file to `--apply`"),
        (String::new(), "", "names no kind"),
    ] {
        let project = Project::with(&[("rules/network.yaml", &rule), ("cloud.yaml", &text)]);
        project.refuses("dev --stand-in cloud.yaml", 1, &[&format!("cloud.yaml{place}"), words]);
    }
    let project = Project::with(&[("rules/network.yaml", &rule)]);
    project.refuses("dev --stand-in absent.yaml", 1, &["absent.yaml", "cannot be read"]);
    project.refuses("dev --stand-in rules", 1, &["this is a folder"]);
}
