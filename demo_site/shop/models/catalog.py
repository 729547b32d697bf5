"""Public models: categories, products and help articles."""

from django.db import models
from django.templatetags.static import static
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from demo_site.shop.search import rank_matches


class Category(models.Model):
    slug = models.SlugField(_("slug"), unique=True)
    name = models.CharField(_("name"), max_length=50)

    class Meta:
        ordering = ["pk"]
        verbose_name = _("category")
        verbose_name_plural = _("categories")

    def __str__(self) -> str:
        return self.name


class ProductQuerySet(models.QuerySet["Product"]):
    def search(self, query: str) -> models.QuerySet[Product]:
        if sku_matches := self.filter(sku__iexact=query.strip()):
            return sku_matches
        return rank_matches(self, query, title=4, keywords=3, category__name=2, summary=1)


class Product(models.Model):
    sku = models.SlugField(_("SKU"), max_length=20, unique=True)
    title = models.CharField(_("title"), max_length=100)
    category = models.ForeignKey(Category, models.PROTECT, verbose_name=_("category"))
    summary = models.CharField(_("summary"), max_length=100)
    description = models.TextField(_("description"))
    keywords = models.CharField(_("search keywords"), max_length=200, blank=True)
    price = models.DecimalField(_("price"), max_digits=8, decimal_places=2)
    in_stock = models.BooleanField(_("in stock"), default=True)
    picture = models.CharField(
        _("picture"), max_length=100, default="shop/logo.svg", help_text=_("A static file's path.")
    )

    objects = ProductQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]
        verbose_name = _("product")
        verbose_name_plural = _("products")

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("shop:product", args=[self.sku])

    @property
    def picture_url(self) -> str:
        return static(self.picture)


class ArticleQuerySet(models.QuerySet["Article"]):
    def search(self, query: str) -> models.QuerySet[Article]:
        return rank_matches(self, query, title=4, keywords=3, summary=1)


class Article(models.Model):
    slug = models.SlugField(_("slug"), unique=True)
    title = models.CharField(_("title"), max_length=100)
    summary = models.CharField(_("short answer"), max_length=250)
    body = models.TextField(_("body"))
    keywords = models.CharField(_("search keywords"), max_length=200, blank=True)

    objects = ArticleQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]
        verbose_name = _("help article")
        verbose_name_plural = _("help articles")

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("shop:article", args=[self.slug])
