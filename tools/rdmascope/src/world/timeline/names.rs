// SPDX-License-Identifier: GPL-2.0

//! Where a recorded event happened, and to whom.

use std::rc::Rc;

use super::lives::{LifeKey, OwnerLife};
use crate::model::{Named, ObjectKind, Owner, Process};

/// Where and when something happened, and to whose object.
#[derive(Clone)]
pub struct Occurrence {
    pub site: Site,
    pub life: Rc<OwnerLife>,
    pub at: u64,
}

impl Occurrence {
    pub fn life_key(&self) -> LifeKey {
        (
            self.site.host.clone(),
            self.life.process.as_ref().map(|it| it.key()),
        )
    }

    pub fn object(&self, kind: ObjectKind, id: u32) -> Named {
        self.site.object(kind, id, Some(&self.life))
    }
}

/// A device, or a host where there is none.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Site {
    pub host: Rc<str>,
    pub device: Rc<str>,
    pub is_among_several: bool,
}

impl Site {
    pub fn label(&self) -> String {
        match (self.is_among_several, self.device.is_empty()) {
            (true, true) => self.host.to_string(),
            (true, false) => format!("{}:{}", self.host, self.device),
            (false, _) => self.device.to_string(),
        }
    }

    fn named(&self, kind: &str, id: u32, life: Option<&OwnerLife>, text: String) -> Named {
        let process = life.and_then(|it| it.process.as_deref());
        Named {
            host: self.host.to_string(),
            device: self.device.to_string(),
            kind: kind.into(),
            id,
            owner: process.map(Process::owner),
            process: process.cloned(),
            path: None,
            text,
        }
    }

    pub fn object(&self, kind: ObjectKind, id: u32, life: Option<&OwnerLife>) -> Named {
        let text = match self.label().as_str() {
            "" => format!("{kind} {id}"),
            label => format!("{kind} {id} on {label}"),
        };
        self.named(kind.name(), id, life, text)
    }

    pub fn port(&self, number: u32) -> Named {
        let text = format!("port {number} on {}", self.label());
        self.named("port", number, None, text)
    }

    pub fn kernel_user(&self, owner: &Owner, noun: &str) -> Named {
        let mut text = format!("{noun} {}", owner.user().unwrap_or_default());
        text.extend(self.is_among_several.then(|| format!(" on {}", self.host)));
        Named {
            owner: Some(owner.clone()),
            ..self.named("kernel_user", 0, None, text)
        }
    }

    pub fn whole_device(&self) -> Named {
        self.named("device", 0, None, self.label())
    }

    /// The owner as a subject. The kernel's users are known only by their device.
    pub fn owner(&self, life: &OwnerLife) -> Named {
        let Some(process) = &life.process else {
            return self.named(
                "device",
                0,
                None,
                format!("the kernel's user of {}", self.label()),
            );
        };
        let mut text = process.describe();
        text.extend(self.is_among_several.then(|| format!(" on {}", self.host)));
        self.named("process", process.pid, Some(life), text)
    }
}
