//! Numbered pages of a list whose length is known.

/// One page of a list, which `pager.html` links to its neighbours.
pub(super) struct Pager {
    /// The list's address, ready for a page's number.
    prefix: String,
    /// Counts from 1.
    page: u64,
    pub(super) total: u64,
}

impl Pager {
    pub(super) const SIZE: u64 = 50;

    /// A page past either end stands for the nearest one.
    pub(super) fn new(address: &str, page: u64, total: u64) -> Self {
        let separator = if address.contains('?') { '&' } else { '?' };
        Self {
            prefix: format!("{address}{separator}page="),
            page: page.min(total.div_ceil(Self::SIZE)).max(1),
            total,
        }
    }

    /// How many items come before this page.
    pub(super) fn skipped(&self) -> u64 {
        (self.page - 1) * Self::SIZE
    }

    pub(super) fn last(&self) -> u64 {
        self.total.min(self.page * Self::SIZE)
    }

    /// This page's part of the whole list.
    pub(super) fn select<I: IntoIterator>(
        &self,
        items: I,
    ) -> impl Iterator<Item = I::Item> + use<I> {
        let rest = items.into_iter().skip(self.skipped() as usize);
        rest.take(Self::SIZE as usize)
    }

    pub(super) fn newer(&self) -> Option<String> {
        (self.page > 1).then(|| format!("{}{}", self.prefix, self.page - 1))
    }

    pub(super) fn older(&self) -> Option<String> {
        (self.last() < self.total).then(|| format!("{}{}", self.prefix, self.page + 1))
    }
}
