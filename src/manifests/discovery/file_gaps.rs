//! What a fault in a file means, once it is known whether a sync reads the file.

use super::part::Form;
use crate::manifests::templates::mentions_order;
use crate::manifests::{File, Found, Gap, GapKind, Hides, Place, Reach};

/// How a file is used.
#[derive(Clone, Copy)]
pub struct Use {
    pub reach: Reach,
    /// That of a part which has it. Of several, the one that reads it as it is.
    pub form: Option<Form>,
}

/// None where the fault does not matter.
pub fn judge(gap: Gap, file: &File, Use { reach, form }: Use) -> Option<Gap> {
    let is_template = form == Some(Form::Templates) && file.text.contains("{{");
    if file.found == Found::Glanced || is_template || (form == Some(Form::Rendered) && file.path.is_some()) {
        return None;
    }
    let bears_on_order = file.refusal.is_some() || mentions_order(&file.text) || gap.message.contains("should be");
    let is_manifest = bears_on_order || file.text.contains("apiVersion");
    let kind = match (reach, gap.kind) {
        // In a plain folder, Argo CD passes over YAML that does not parse unless it looks like a manifest.
        (Reach::Read, GapKind::Broken)
            if form == Some(Form::Plain) && !is_manifest && !file.name.ends_with(".json") =>
        {
            GapKind::Stray
        }
        (Reach::Read, kind) => kind,
        (Reach::Loose, GapKind::Broken) if bears_on_order && file.refusal.is_none() => GapKind::Broken,
        (_, GapKind::Broken) if is_manifest => GapKind::Unsynced,
        _ => return None,
    };
    let hides = Hides::anything_if(bears_on_order && reach != Reach::LeftOut && kind != GapKind::Stray);
    Some(Gap { kind, ..gap }.hiding(hides))
}

/// For a template that is no chart's. Some tool fills it in before it is committed or applied.
pub fn template(index: usize, file: &File, Use { reach, form }: Use) -> Option<Gap> {
    let is_accounted_for = matches!(form, Some(Form::Templates | Form::Rendered)) && file.path.is_some();
    let at = file.template.filter(|_| file.found != Found::Glanced && !is_accounted_for)?;
    let may_hide = match reach {
        Reach::Read => mentions_order(&file.text) || !file.text.contains("kind"),
        Reach::Loose => mentions_order(&file.text),
        Reach::LeftOut => false,
    };
    let folder = file.folder().map(|folder| folder.display().to_string()).unwrap_or_default();
    let gap = Gap::new(GapKind::Foreign, Place { file: index, at }, "skipped an unrendered template");
    (reach == Reach::Read || file.text.contains("apiVersion"))
        .then(|| gap.hiding(Hides::anything_if(may_hide)).caused_by(folder))
}
